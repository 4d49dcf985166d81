"""HTTP with limits: on time, on size, on pace, and on where a link may lead."""
