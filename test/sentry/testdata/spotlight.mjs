// Usage: node spotlight.mjs FOLDER, where FOLDER has Spotlight in its node_modules.
// Serves Spotlight, and prints each error as Spotlight renders it. Spotlight's own
// command would send telemetry, so this imports the server alone.
const server = `${process.argv[2]}/node_modules/@spotlightjs/spotlight/dist/server`;
const { setupSpotlight } = await import(`${server}/main.js`);
const { getBuffer } = await import(`${server}/utils/getBuffer.js`);
const { formatErrorEnvelope } = await import(`${server}/formatters/md/errors.js`);

await setupSpotlight({ port: 8969, isStandalone: true });
getBuffer().subscribe((container) => {
  const [header] = container.getParsedEnvelope().envelope;
  console.log(`${formatErrorEnvelope(container).join("\n")}\nsent by ${header.sdk?.name}`);
});
