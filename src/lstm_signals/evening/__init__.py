"""The job after each close: the backtest's last `decision`, and a `log` of it that can be scored."""
