"""Walk-forward LSTM forecasts for Backtrader. Public names load on first use, so this import is instant."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
