"""Reading fitted models of other libraries. Nothing read here is trusted until it has been checked."""
