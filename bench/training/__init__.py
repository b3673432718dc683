"""The work that guides the optimised build. It shares no program with the benchmarks, so they stay a fair test."""
