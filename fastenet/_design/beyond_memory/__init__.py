"""Storage that is read a block at a time, and the columns of it that are held in memory."""
