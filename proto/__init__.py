"""The wire contract, `ringfence.v1`. `make proto` regenerates the modules here."""
