import { execSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  outputDir: "../target/page-tests",
  reporter: "list",
  // The tests mostly wait for the service's next second.
  fullyParallel: true,
  workers: 3,
  timeout: 180_000,
  expect: { timeout: 60_000 },
  use: {
    timezoneId: "UTC",
    launchOptions: {
      executablePath: process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim(),
      args: ["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    },
  },
});
