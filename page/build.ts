// Bundles the page into the one file that the crate embeds. With --check, fails if that file is out of date.

import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";
import manifest from "./package.json";

const TARGET = "../src/export/status/page.html";

function bundle(entry: string): string {
  const { outputFiles } = buildSync({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    write: false,
    format: "esm",
    target: ["chrome111", "firefox115", "safari16.4"],
    lineLimit: 200,
    legalComments: "none",
  });
  return outputFiles.map((file) => file.text).join("");
}

const licences = Object.entries(manifest.dependencies).map(
  ([name, version]) => `${name} ${version}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8").trim()}\n`,
);

const page = `${readFileSync("src/shell.html", "utf8")}<!--
Built by \`npm run build\` in page/. Do not edit it here. It contains these libraries:

${licences.join("\n")}-->
<style>
${bundle("src/style.css")}</style>
<script type="module">
${bundle("src/main.tsx")}</script>
`;

if (!process.argv.includes("--check")) {
  writeFileSync(TARGET, page);
} else if (readFileSync(TARGET, "utf8") !== page) {
  console.error(`${TARGET} is out of date: run \`npm run build\` in page/`);
  process.exit(1);
}
