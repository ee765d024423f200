"""Gradient boosting in scikit-learn, walk-forward beside the LSTM. LightGBM and XGBoost go in the same way.

lstm-signals backtest --demo --forecaster models/boosting.py:boosting
"""

from sklearn.ensemble import HistGradientBoostingRegressor

# Returns are mostly noise, so the trees are small, the leaves large and the bins few.
boosting = HistGradientBoostingRegressor(
    max_iter=60, learning_rate=0.08, max_leaf_nodes=8, min_samples_leaf=60, max_bins=8, early_stopping=False
)
