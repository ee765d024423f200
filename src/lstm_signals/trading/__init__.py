"""Everything that touches Backtrader."""
