"""Simulations: hidden labels, revealed as they are asked for."""
