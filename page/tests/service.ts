// Gives each test its own service, and fails the test if the page throws or asks another host for anything.

import { spawn, type ChildProcessByStdio } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { test as base, expect } from "@playwright/test";

const TARGET = process.env.CARGO_TARGET_DIR ?? resolve(import.meta.dirname, "../../target");

/** The program in fixture/. */
export class Service {
  address = "127.0.0.1:0";
  #process!: ChildProcessByStdio<Writable, Readable, null>;
  #lines!: AsyncIterator<string>;

  get url() {
    return `http://${this.address}`;
  }

  /** A second start takes the same address. */
  async start() {
    this.#process = spawn(`${TARGET}/debug/examples/page_fixture`, [this.address], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    this.#lines = createInterface(this.#process.stdout)[Symbol.asyncIterator]();
    this.address = await this.#answer();
  }

  async #answer(): Promise<string> {
    const { done, value } = await this.#lines.next();
    if (done) throw new Error("the fixture has exited");
    return value;
  }

  /** Runs commands of fixture/scenes.rs, and returns the last one's answer. */
  async run(...commands: string[]): Promise<string> {
    let answer = "";
    for (const command of commands) {
      this.#process.stdin.write(`${command}\n`);
      answer = await this.#answer();
    }
    return answer;
  }

  signal(name: "SIGSTOP" | "SIGCONT") {
    this.#process.kill(name);
  }

  async kill() {
    if (this.#process.kill("SIGKILL")) await once(this.#process, "exit");
  }
}

export const test = base.extend<{ service: Service }>({
  service: async ({ page }, use) => {
    const service = new Service();
    await service.start();
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(`${service.url}/`) || faults.push(request.url()));
    await use(service);
    await service.kill();
    expect(faults).toEqual([]);
    // This is how a field that the service no longer sends would show.
    expect(await page.locator("body").innerText()).not.toMatch(/undefined|NaN|\[object/);
  },
});
