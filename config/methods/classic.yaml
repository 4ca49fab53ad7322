# Ross, Gordon and Bagnell's: each frame goes to the expert by chance, and that chance halves each round.
arbiter:
  takeover: share
  expert_share: 0.5
  disturbance_lock: 0
  restart_every_m: 0
share_decay: 0.5
