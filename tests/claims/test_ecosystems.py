"""Commands and dependencies, as each ecosystem declares them."""

import pytest

from tests.support.claiming import said

POM = "<project xmlns='http://maven.apache.org/POM/4.0.0'>{}</project>"
CLI = {
    "pyproject.toml": '[project.scripts]\ntool = "a:main"\n',
    "cmd/tool/doc.go": "package main\n",
}


def outcome(folder, files, text, old, new):
    """The failed claims, once `old` has become `new` in the last of the files."""
    statement = said(folder, files, text)
    assert statement.support == "supported", statement.watched
    statement.project.edit(list(files)[-1], old, new)
    judged = zip(statement.claims, statement.verdicts, strict=True)
    return [(claim.kind, claim.quote) for claim, verdict in judged if verdict.state == "fails"]


@pytest.mark.parametrize(
    ("path", "content", "text"),
    [
        ("package.json", '{"scripts": {"demo": "x"}}', "`npm run demo -- --watch`"),
        ("web/package.json", '{"scripts": {"demo": "x"}}', "`pnpm --filter web demo`"),
        ("package.json", '{"scripts": {"demo": "x"}}', "Start with yarn demo."),
        ("package.json", '{"scripts": {"demo": "x"}}', "```sh\nbun run demo\n```"),
        ("Makefile", "X := 1\nall demo: dep\n\techo\n", "`make -j2 demo`"),
        ("justfile", "x := '1'\ndemo *args:\n  echo\n", "`just demo`"),
        ("Taskfile.yml", "tasks:\n  demo:\n    cmds: [echo]\n", "`task demo`"),
        (
            "tox.ini",
            "[tox]\nenvlist = py{311,312}\n[testenv:demo]\ncommands = x\n",
            "`tox -e demo`",
        ),
        ("noxfile.py", "@nox.session(python=['3'])\ndef demo(session): ...\n", "`nox -s demo`"),
        ("Cargo.toml", "[features]\ndemo = []\n", "`cargo test --features demo`"),
        ("Cargo.toml", '[[bin]]\nname = "demo"\n', "`cargo run --bin demo`"),
        ("composer.json", '{"scripts": {"demo": "x"}}', "`composer demo`"),
        (
            "pom.xml",
            POM.format("<profiles><profile><id>demo</id></profile></profiles>"),
            "`./mvnw verify -Pdemo`",
        ),
        ("build.gradle.kts", 'tasks.register<Test>("demo") {}\n', "`./gradlew :demo`"),
        (
            ".config/dotnet-tools.json",
            '{"tools": {"x": {"commands": ["demo"]}}}',
            "`dotnet demo .`",
        ),
        ("Rakefile", "task :demo do\nend\n", "`bundle exec rake demo`"),
        ("pyproject.toml", '[project.scripts]\ndemo = "a:b"\n', "`uv run demo`"),
    ],
)
def test_a_task_is_declared(tmp_path, path, content, text):
    assert outcome(tmp_path, {path: content}, text, "demo", "other") == [("command", "demo")]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.py", 'p = sub.add_parser("sync")\np.add_argument("-f", "--force")\n'),
        (
            "a.py",
            "import typer\n@app.command()\ndef sync(force: bool = typer.Option(False)): ...\n",
        ),
        (
            "a.go",
            'var c = &cobra.Command{Use: "sync [x]"}\n'
            'func init() { c.Flags().Bool("force", false, "") }\n',
        ),
        ("a.ts", 'program.command("sync <x>").option("-f, --force", "Do it")\n'),
        (
            "a.rs",
            "#[derive(Subcommand)]\nenum C {\n"
            "  Sync {\n    #[arg(long)]\n    force: bool,\n  },\n}\n",
        ),
    ],
)
def test_a_program_declares_its_own_subcommands_and_flags(tmp_path, path, content):
    files, text = CLI | {path: content}, "Run `tool sync --force`, then `git push --force`."
    sync = "Sync" if "Sync" in content else "sync"
    assert outcome(tmp_path / "a", files, text, sync, "pull") == [("command", "sync")]
    assert outcome(tmp_path / "b", files, text, "force", "hard") == [("command", "--force")]


@pytest.mark.parametrize(
    ("path", "content", "text"),
    [
        (".nvmrc", "v18.2.0\n", "Needs Node.js 18."),
        (".tool-versions", "nodejs 18.2.0\n", "Node 18+"),
        ("package.json", '{"engines": {"node": ">=18"}}', "**Node ≥18 required**"),
        ("package.json", '{"packageManager": "pnpm@18.1.0"}', "Use pnpm 18."),
        ("package.json", '{"name": "shop", "version": "1.18.0"}', "This is v1.18.0."),
        ("requirements.txt", "Django[bcrypt]>=18.1,<19 # web\n", "Django 18"),
        ("setup.cfg", "[options]\npython_requires = >=3.18\n", "Python 3.18"),
        ("Cargo.toml", '[dependencies]\ntokio = { version = "1.18" }\n', "`tokio` 1.18"),
        ("rust-toolchain.toml", '[toolchain]\nchannel = "1.18.0"\n', "Rust 1.18"),
        ("go.mod", "module x\ngo 1.18\n", "Go 1.18"),
        ("go.mod", "require (\n\tgithub.com/spf13/cobra v1.18.0\n)\n", "cobra v1.18"),
        ("composer.json", '{"require": {"laravel/framework": "^18.0"}}', "Laravel 18"),
        (
            "pom.xml",
            POM.format("<properties><java.version>18</java.version></properties>"),
            "Java 18",
        ),
        ("build.gradle", "dependencies { api 'org.junit:junit:18.0' }\n", "JUnit 18"),
        ("a/a.csproj", "<Project><TargetFramework>net18.0</TargetFramework></Project>", ".NET 18"),
        ("Gemfile", "gem 'rails', '~> 18.1'\n", "Rails 18.1"),
    ],
)
def test_a_version_is_required(tmp_path, path, content, text):
    [(kind, quote)] = outcome(tmp_path, {path: content}, text, "18", "20")
    assert (kind, "18" in quote) == ("dependency", True)


def test_a_package_that_is_also_a_word_counts_only_where_it_is_used(tmp_path):
    files = {"requirements.txt": "requests\n"}
    assert said(tmp_path, files, "All requests are logged.").watched == []
    assert said(tmp_path, files, "HTTP is done with requests.").watched == [
        ("dependency", "requests")
    ]


def test_a_manifest_that_does_not_parse_proves_nothing(tmp_path):
    statement = said(tmp_path, {"package.json": '{"scripts": {"demo": "x"}}'}, "`npm run demo`")
    statement.project.write({"package.json": '{"scripts": {"de'})
    assert statement.support == "unknown"
    assert "package.json cannot be read now" in statement.verdicts[0].reason
