"""The back end that runs plans on the processor, as C++ that is compiled on first use."""
