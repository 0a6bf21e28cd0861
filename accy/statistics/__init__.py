"""What a reduction or a scan computes. Each statistic is one value, which serves every device."""
