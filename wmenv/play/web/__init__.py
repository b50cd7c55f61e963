"""The browser front end: an HTTP and WebSocket server on the loopback address, and the page in `page/`."""
