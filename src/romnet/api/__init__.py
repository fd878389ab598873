"""The public calls, one for each command. They join study files, formats and the two halves."""
