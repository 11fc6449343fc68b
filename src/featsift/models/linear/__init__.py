"""Penalised linear models: the Lasso and the elastic net under squared, logistic and multinomial loss."""
