"""LSTM networks: their layers, their training in TensorFlow, and their inference in NumPy."""
