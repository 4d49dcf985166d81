"""The engine. It knows no terminal; callers use `provenloop.core.api`."""
