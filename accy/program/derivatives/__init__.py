"""The derivatives of reductions and scans, which `accy.program.gradients` puts together."""
