"""Gradient boosting in scikit-learn, walk-forward beside the LSTM. LightGBM and XGBoost go in the same way.

lstm-signals backtest --demo --forecaster models/boosting.py:boosting
"""

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

# A tree splits on one feature at a time, so it misses two that matter only together. It is shown each pair.
pairs = PolynomialFeatures(interaction_only=True, include_bias=False)

boosting = make_pipeline(
    make_column_transformer((pairs, make_column_selector("^return_")), remainder="passthrough"),
    # Returns are mostly noise, so the trees are few and shallow, and their leaves large.
    HistGradientBoostingRegressor(
        max_iter=40, max_depth=2, min_samples_leaf=60, max_bins=16, early_stopping=False
    ),
)
