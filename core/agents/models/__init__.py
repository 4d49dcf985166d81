"""Language models behind an API: names, retries, validated replies."""
