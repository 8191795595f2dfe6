// Drives the dashboard of `shop` in headless Chromium, and leaves screenshots in $SCREENSHOTS.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("node:test").TestContext} TestContext */

const { SHOP = "shop", SCREENSHOTS = ".", CHROMIUM } = process.env;
const browser = await chromium.launch({
  executablePath: CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

/** @type {(context: TestContext, port: string, flags: string[]) => Promise<{ url: URL, stop: () => Promise<unknown> }>} */
async function startShop(context, port, flags) {
  const shop = spawn(SHOP, ["--ui", port, ...flags], { stdio: ["ignore", "ignore", "pipe"] });
  const ended = once(shop, "exit");
  const stop = () => (shop.kill("SIGKILL"), ended);
  context.after(stop);
  const [line] = await once(shop.stderr, "data");
  return { url: new URL(String(line).slice(String(line).indexOf("http://"))), stop };
}

/**
 * Also collects whatever the page throws, is refused by its policy, or asks of another server.
 * @type {(context: TestContext, url: URL) => Promise<{ page: Page, faults: string[] }>}
 */
async function open(context, url) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  context.after(() => page.close());
  page.setDefaultTimeout(60_000);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url.href) || faults.push(request.url()));
  await page.goto(url.href);
  return { page, faults };
}

/** @type {(page: Page, name: string) => Promise<void>} */
async function photograph(page, name) {
  const backgrounds = new Set();
  for (const theme of ["light", "dark"]) {
    backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
    await page.screenshot({ path: `${SCREENSHOTS}/dashboard-${name}-${theme}.png`, fullPage: true });
    await page.click("#theme");
  }
  assert.equal(backgrounds.size, 2);
}

/** @type {(page: Page, selector: string, text: string | RegExp) => Promise<void>} */
const shows = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor({ state: "attached" });

test("four components have rates, a bottleneck, charts, schemas and errors as text", async (context) => {
  const coupon = "<b id=coupon>SPRING</b> &amp;";
  const { url } = await startShop(context, "0", ["--work", "10000", "--coupon", coupon]);
  const { page, faults } = await open(context, url);
  await shows(page, ".node.bottleneck", "price");
  assert.equal(await page.locator(".node").count(), 4);
  await shows(page, ".edge .rate", /^[1-9].*\/s$/);
  await shows(page, "#tasks", "skew");
  await shows(page, "#schemas", "coupon: Option<str>");
  await shows(page, "#charts .u-value", /^[1-9][\d.]* ms$/);
  await shows(page, "#custom", "verdict=refused");
  await shows(page, "#errors td", `the coupon ${coupon} has expired`);
  await shows(page, "#errors code", coupon);
  assert.equal(await page.locator("#coupon").count(), 0);
  await photograph(page, "4");

  await page.click('.node[href="#orders"]');
  await shows(page, "#charts h3", "Latency from emit to ack");
  assert.equal(await page.locator("#tasks tbody tr").count(), 1);
  assert.deepEqual(faults, []);
});

test("forty components fit without overlapping, and can be zoomed and sorted", async (context) => {
  const { page, faults } = await open(context, (await startShop(context, "0", ["--large"])).url);
  await shows(page, ".node.bottleneck", "fraud_score");
  /** @param {string} selector */
  const boxesOf = (selector) => page.locator(selector).evaluateAll((all) => all.map((it) => it.getBoundingClientRect().toJSON()));
  const [[frame], boxes] = [await boxesOf("#graph"), await boxesOf(".node .box")];
  assert.equal(boxes.length, 40);
  for (const box of boxes) {
    assert.ok(box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom);
    const overlapping = boxes.filter((it) => it.left < box.right && box.left < it.right && it.top < box.bottom && box.top < it.bottom);
    assert.equal(overlapping.length, 1);
  }
  await photograph(page, "40");

  await page.click("#zoom-in");
  assert.ok((await boxesOf(".node .box"))[0].width > 1.2 * boxes[0].width);
  await page.getByRole("button", { name: "Capacity" }).click();
  await shows(page, "#components tbody tr:first-child", "fraud_score");
  assert.deepEqual(faults, []);
});

test("the page tells of a stall and of a run that has gone, and follows the next run", async (context) => {
  const { url, stop } = await startShop(context, "0", ["--work", "600000000", "--stall-limit", "100ms"]);
  const { page, faults } = await open(context, url);
  await shows(page, "#health", "stalled: bolt `price`");
  await stop();
  await shows(page, "#health", "disconnected");
  await startShop(context, url.port, ["--large"]);
  await shows(page, "#facts", "40 components");
  await shows(page, "#health", "live");
  assert.deepEqual(faults, []);
});
