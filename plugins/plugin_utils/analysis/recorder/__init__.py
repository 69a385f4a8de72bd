"""Flight Recorder dumps: who waited for whom. The entry point is analysis.analyze_dumps."""
