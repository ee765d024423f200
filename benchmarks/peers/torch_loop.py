"""The default ensemble's training as a plain PyTorch loop. Prints its best seconds for each thread count.

It leaves out the weight penalty, the weight averaging and the sampling by age, which only saves it time.
"""

import json
import os
import sys
import time

import torch

work = json.loads(sys.argv[1])
inputs, labels = torch.randn(4000, work["inputs"]), torch.randn(4000)


def seconds(steps):
    ensemble = []
    for _ in range(work["networks"]):
        lstm = torch.nn.LSTM(work["inputs"], work["units"])
        head = torch.nn.Linear(work["units"], 2)
        ensemble.append(
            (lstm, head, torch.optim.Adam([*lstm.parameters(), *head.parameters()], 0.01, fused=True))
        )
    start = time.perf_counter()
    for lstm, head, adam in ensemble:
        for _ in range(steps):
            rows = (
                torch.randint(4000 - work["window"], (work["batch"],)) + torch.arange(work["window"])[:, None]
            )
            mean, log_variance = head(lstm(inputs[rows])[0][-work["scored"] :]).unbind(2)
            squared = (labels[rows[-work["scored"] :]] - mean) ** 2
            adam.zero_grad()
            (squared + 0.25 * (log_variance + squared.detach() * torch.exp(-log_variance))).mean().backward()
            adam.step()
    return time.perf_counter() - start


best = {}
for threads in range(1, os.cpu_count() + 1):
    torch.set_num_threads(threads)
    seconds(20)
    best[threads] = round(min(seconds(work["steps"]) for _ in range(3)), 2)
print(json.dumps(best))
