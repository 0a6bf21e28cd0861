"""Operations that work on each element apart."""
