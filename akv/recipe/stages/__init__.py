"""The Python half of each stage. `akv step MODULE.FUNCTION ARGUMENT...` calls one, with WORK as the current folder.

A function that takes `job` and `jobs` does one share of the work, and another then gathers the shares.
"""
