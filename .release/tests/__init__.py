"""Tests of the release tooling and of every way to install. `make interop` runs them."""
