"""The compiled rules, over plain records. Internal: kernels trust their arguments and check no bounds."""
