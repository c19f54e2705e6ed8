import itertools
import os
import time

import pandas as pd

calls = itertools.count(1)


def main(event, context):
    time.sleep(float(event["query"].get("wait", 0)))
    sales = pd.DataFrame({"shop": ["a", "b", "a"], "amount": [1, 2, 3]})
    totals = sales.groupby("shop")["amount"].sum().to_dict()
    return {"edition": "first", "call": next(calls), "totals": totals, "pid": os.getpid()}
