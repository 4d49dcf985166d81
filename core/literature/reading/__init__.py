"""From a file, an address or an identifier to text."""
