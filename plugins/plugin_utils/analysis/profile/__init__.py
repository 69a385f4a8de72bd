"""Profiler traces: where each rank's time went. The entry point is analysis.analyze_traces."""
