from tests.recipes import crate
from tests.recipes.pages import follow, needs, shell

# Criterion's output, with fixed times: `make test-recipes` runs the real one.
BENCH = """fn main() {
    let ns = if include_str!("../src/lib.rs").contains("black_box") { "9,000" } else { "1,000" };
    println!("test a ... bench: {ns} ns/iter (+/- 5)\\ntest b ... bench: 1,000 ns/iter (+/- 5)");
}
"""


@needs("cargo")
def test_the_rust_recipe_checks_the_release_build_that_it_measures(project):
    project.commit(crate.FILES | {"Cargo.toml": crate.MANIFEST, "benches/speed.rs": BENCH})
    assert shell(project, "cargo generate-lockfile --offline && git add Cargo.lock").returncode == 0
    follow(project, "recipes.md", "A Rust crate with criterion")

    row = project.attempt({"src/lib.rs": crate.WRONG_IN_RELEASE})

    assert (project.session.status().baseline, row.value, row.status) == (3000, 1000, "checks_failed")
    project.write({"src/lib.rs": crate.WRONG_IN_RELEASE})
    assert shell(project, "cargo test --offline --test sum").returncode == 0
