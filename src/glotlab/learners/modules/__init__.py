"""Learners that are a plain `torch.nn.Module`: the LSTM, the user's own module, and a model of `transformers`."""
