// Installs into .peers/ the other programs that the interop tests run. It needs micromamba, Maven, Go and Python 3.10 or later.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf } from "../lib/errors.ts";

const REQUIREMENTS = "test/interop/peers/requirements.txt";
const MAVEN_SETTINGS = "test/interop/peers/maven-settings.xml";

function run(command: string, ...args: string[]): void {
  execFileSync(command, args, { stdio: ["ignore", "inherit", "inherit"] });
}

/** Skips a peer that was installed from the same `recipe`. The stamp is written last, so a broken install is redone. */
function install(name: string, recipe: string, steps: (folder: string) => void): void {
  const folder = resolve(".peers", name);
  const stamp = `${folder}/installed-from.txt`;
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === recipe) return;
  console.error(`Installing ${name} in .peers/`);
  try {
    steps(folder);
  } catch (error) {
    console.error(
      `Could not install ${name}: ${messageOf(error)}\nThe interop tests need micromamba, mvn, go and python3 on the PATH.`,
    );
    process.exit(1);
  }
  writeFileSync(stamp, recipe);
}

function installFromConda(name: string, specification: string): void {
  install(name, specification, (folder) =>
    run("micromamba", "create", "--yes", "--quiet", "--prefix", folder, "--channel", "conda-forge", specification),
  );
}

installFromConda("minio", "minio-server");
// The version that Lambda runs.
installFromConda("node", "nodejs=24");
installFromConda("postgres", "postgresql=17");
installFromConda("mysql", "mysql-server=9");
installFromConda("trino", "trino-server=434");

for (const name of ["debezium", "hdfs"]) {
  const pom = `test/interop/peers/${name}-pom.xml`;
  install(name, readFileSync(pom, "utf8"), (folder) =>
    run(
      "mvn",
      "-q",
      "-B",
      "-gs",
      MAVEN_SETTINGS,
      "-f",
      pom,
      "dependency:copy-dependencies",
      `-DoutputDirectory=${folder}`,
    ),
  );
}

install("python", readFileSync(REQUIREMENTS, "utf8"), (folder) => {
  run("python3", "-m", "venv", folder);
  run(`${folder}/bin/python`, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r", REQUIREMENTS);
});

// Apart from the other Python peers, whose libraries it would change.
const MINISTACK = ["ministack==1.5.33", "boto3"];
install("ministack", MINISTACK.join(" "), (folder) => {
  run("python3", "-m", "venv", folder);
  run(`${folder}/bin/python`, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", ...MINISTACK);
});

// The last deltalake that can lock through DynamoDB, in the layout of Spark's S3DynamoDBLogStore.
const LOCKING_DELTALAKE = "deltalake==1.5.1";
install("deltalake-locking", LOCKING_DELTALAKE, (folder) =>
  run(
    ".peers/python/bin/python",
    "-m",
    "pip",
    "install",
    "--quiet",
    "--no-deps",
    "--target",
    folder,
    LOCKING_DELTALAKE,
  ),
);

const AZURITE = "azurite@3.35.0";
install("azurite", AZURITE, (folder) =>
  run("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error", AZURITE),
);

const FAKE_GCS = "github.com/fsouza/fake-gcs-server@v1.52.2";
// Built without optimisation, which halves the time.
install("gcs", FAKE_GCS, (folder) =>
  run("env", `GOBIN=${folder}/bin`, "CGO_ENABLED=0", "go", "install", "-gcflags=all=-N -l", FAKE_GCS),
);
