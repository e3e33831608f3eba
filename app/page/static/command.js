// The curl command that does what the page does.

const quoted = (word) => (/^[\w@.,:/+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const asPath = (name) => (name.startsWith("-") ? `./${name}` : name);

/** The key itself stays out, since commands get pasted into chats and tickets. */
export function curlCommand({ path, input, output, needsKey }) {
  return [
    `curl --fail-with-body ${quoted(new URL(path, document.baseURI).href)}`,
    ...(needsKey ? ['-H "Authorization: Bearer $DODGEBURN_API_KEY"'] : []),
    "-H 'Prefer: wait=300' -H 'Accept: image/*'",
    `--data-binary ${quoted(`@${asPath(input)}`)} -o ${quoted(asPath(output))}`,
  ].join(" \\\n  ");
}
