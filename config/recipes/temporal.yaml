# Three frames, 0.1 s apart. It can learn to copy its own motion, so score it in closed loop.
format: 1
network: {history: 3, history_gap_s: 0.1}
