"""World models: the interface, the registry, the worker, adapters for published models, and the simulator."""
