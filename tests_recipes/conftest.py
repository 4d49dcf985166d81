from tests.conftest import isolated_from_the_user, project

__all__ = ["isolated_from_the_user", "project"]
