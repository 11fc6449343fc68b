"""Three ways to follow a path of penalties, among which `choice` picks.

- `gram`: squared loss on few terms, from `moments` alone, through `quadratic`.
- `tall`: any other loss on many rows and few terms, with one Hessian for all folds.
- `working_set`: any loss and shape, through `newton` or `descent` on the variables that seem to matter.

A variable is one term's coefficient for one output. Variables are numbered `output * (terms + 1) + 1 + term`,
so that each output starts with its intercept. `neg_gradient` is minus the gradient of the loss: the weighted
mean of term times residual.
"""
