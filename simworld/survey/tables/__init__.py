"""Tables of respondents, read from the files that survey tools save."""
