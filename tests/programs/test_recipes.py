"""Each recipe runs a project's tests as its page gives it, and `--explain` finds such a recipe."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from desk import TOOLS, prefix_of, recipe


def uv_project(desk):
    desk.install(TOOLS / "python-3.14", ".local/share/uv/python/cpython-3.14")
    shutil.copy(shutil.which("uv"), desk.folder(".local/bin"))
    desk.install(TOOLS / "wheels", "wheels")
    project = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['pytest']"
    desk.write(
        "pyproject.toml", f"{project}\n[tool.uv]\nenvironments = [\"sys_platform == 'linux'\"]"
    )
    desk.write(
        "test_app.py",
        """
        import multiprocessing, pathlib, shutil, pytest

        def test_app(tmp_path):
            shutil.copy2(__file__, tmp_path)
            with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
                assert list(manager.list(pool.map(abs, [-1]))) == [1]
            with pytest.raises(PermissionError):
                pathlib.Path(__file__).write_text("")
        """,
    )
    python = desk.home / ".local/share/uv/python/cpython-3.14/bin/python3"
    desk.do("uv", "sync", "--no-index", "--find-links", desk.home / "wheels", "--python", python)
    return ["uv", "run", "--no-sync", "pytest"], "1 passed"


def npm_project(desk):
    desk.install_node()
    desk.install(TOOLS / "npm-programs/node_modules", "app/node_modules")
    desk.write("package.json", '{"name": "app", "scripts": {"test": "mocha"}}')
    desk.write(
        "test/app.js",
        """
        const assert = require("assert"), fs = require("fs"), http = require("http");
        it("serves", async () => {
          const server = http.createServer((_, reply) => reply.end("hi")).listen(0);
          const reply = await fetch(`http://localhost:${server.address().port}`);
          assert.equal(await reply.text(), "hi");
          server.close();
          assert.throws(() => fs.writeFileSync(__filename, ""), /EACCES/);
        });
        it("counts its memory", () => assert(process.memoryUsage().rss > 0));
        """,
    )
    return ["npm", "test"], "2 passing"


def cargo_project(desk):
    sysroot = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip())
    desk.install(sysroot, f".rustup/toolchains/{sysroot.name}")
    settings = f'version = "12"\ndefault_toolchain = "{sysroot.name}"\n[overrides]\n'
    (desk.home / ".rustup/settings.toml").write_text(settings)
    for name in ("cargo", "rustc", "rustdoc"):
        shutil.copy(shutil.which("rustup"), desk.folder(".cargo/bin") / name)
    desk.add_to_path(".cargo/bin")
    (desk.home / ".cargo/credentials.toml").write_text('[registry]\ntoken = "canary"')
    # Building this repository has downloaded the crate.
    registry = prefix_of("rustup") / "registry"
    for file in [*registry.glob("index/*/config.json"), *registry.glob("index/*/.cache/it/oa/*")]:
        shutil.copy(file, desk.folder(Path(".cargo/registry") / file.parent.relative_to(registry)))
    for file in registry.glob("cache/*/itoa-*"):
        shutil.copy(file, desk.folder(f".cargo/registry/cache/{file.parent.name}"))
    package = "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'"
    desk.write("Cargo.toml", f"{package}\n[dependencies]\nitoa = '1'")
    desk.write(
        "src/lib.rs",
        """
        #[test]
        fn app() {
            assert_eq!(itoa::Buffer::new().format(7), "7");
            assert!(std::fs::write("src/lib.rs", "").is_err());
            let home = std::env::var("CARGO_HOME").unwrap();
            assert!(std::fs::read(home + "/credentials.toml").is_err());
        }
        """,
    )
    desk.do("cargo", "fetch", "--offline")
    return ["cargo", "test", "--locked", "--offline"], "1 passed"


def go_project(desk):
    desk.install(prefix_of("go"), "sdk/go", on_path=True)
    versions = desk.folder("proxy/example.com/seven/@v")
    (versions / "v1.0.0.mod").write_text("module example.com/seven\n")
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as module:
        module.writestr("example.com/seven@v1.0.0/seven.go", "package seven\nconst Value = 7\n")
    desk.write("go.mod", "module app\ngo 1.24\nrequire example.com/seven v1.0.0")
    desk.write(
        "app_test.go",
        """
        package app
        import ("os"; "testing"; "example.com/seven")
        func TestApp(t *testing.T) {
            if seven.Value != 7 || os.WriteFile("app_test.go", nil, 0) == nil { t.Fail() }
        }
        """,
    )
    download = [f"GOPROXY=file://{desk.home}/proxy", "GOSUMDB=off", "GOFLAGS=-modcacherw"]
    desk.do("env", *download, "go", "mod", "tidy")
    return ["go", "test", "./..."], "ok  \tapp"


def dangling(folder, names):
    return [name for name in names if not Path(folder, name).exists()]


def maven_project(desk):
    # Debian keeps the plugins and libraries that it ships in a repository's layout.
    debian = Path("/usr/share/maven-repo")
    shutil.copytree(debian, desk.home / ".m2/repository", ignore=dangling)
    (desk.home / ".m2/settings.xml").write_text("<settings><server>canary</server></settings>")
    plugins = ""
    for name in ("maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"):
        version = next((debian / "org/apache/maven/plugins" / name).glob("*/*.jar")).parent.name
        plugins += f"<plugin><artifactId>{name}</artifactId><version>{version}</version></plugin>"
    desk.write(
        "pom.xml",
        f"""
        <project>
          <modelVersion>4.0.0</modelVersion>
          <groupId>example</groupId><artifactId>app</artifactId><version>1</version>
          <properties><maven.compiler.release>11</maven.compiler.release></properties>
          <dependencies><dependency>
            <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
          </dependency></dependencies>
          <build><plugins>{plugins}</plugins></build>
        </project>
        """,
    )
    desk.write(
        "src/test/java/AppTest.java",
        """
        import java.nio.file.*;
        public class AppTest {
            @org.junit.Test(expected = AccessDeniedException.class)
            public void app() throws Exception {
                try { Files.createTempFile("app", ""); } catch (Exception e) { throw new Error(e); }
                Files.writeString(Path.of("pom.xml"), "");
            }
        }
        """,
    )
    return ["mvn", "--offline", "--batch-mode", "test"], "Tests run: 1, Failures: 0, Errors: 0"


PROJECTS = {
    "pytest under uv": uv_project,
    "npm": npm_project,
    "cargo": cargo_project,
    "Go": go_project,
    "Maven": maven_project,
}


@pytest.mark.parametrize("title", PROJECTS)
def test_explain_finds_a_recipe_and_the_documented_one_works(desk, title):
    command, passed = PROJECTS[title](desk)
    top, _, keys = recipe(title).partition("[roles.tester]")
    lines, printed = desk.follow_advice(*command, start=top)
    assert passed in printed
    assert len(lines) <= 5
    assert "level" not in lines

    shutil.rmtree(desk.project / "target", ignore_errors=True)
    assert len(keys.strip().splitlines()) <= 5
    desk.configure(recipe(title))
    assert passed in desk.run("tester", *command)
