"""The running pipeline: journal, sequencer, engine and its Ray actors."""
