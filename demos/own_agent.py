"""A custom agent. Usage: wmenv run --model sim --suite demo --out runs/zigzag --agent demos/own_agent.py:Zigzag"""


class Zigzag:
    def plan(self, case, seed):
        return None  # no plan: `act` chooses each action, for the length of the case's program

    def act(self, frame, info):
        return "W+left" if info["frame"] // 20 % 2 else "W+right"
