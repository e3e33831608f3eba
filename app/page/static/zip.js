// A ZIP archive with no compression, since images are compressed already. See PKWARE's APPNOTE.

/** Well within the 4 GB that the format's 32-bit offsets reach. */
export const MOST_BYTES = 2 ** 31;

const UTF8_NAMES = 1 << 11;
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? 0xedb88320 ^ (crc >>> 1) : crc >>> 1;
  return crc;
});

async function crc32(blob) {
  const bytes = new Uint8Array(await blob.arrayBuffer());
  let crc = -1;
  for (let i = 0; i < bytes.length; i++) crc = CRC_TABLE[(crc ^ bytes[i]) & 255] ^ (crc >>> 8);
  return ~crc;
}

const short = (value) => Uint8Array.of(value, value >>> 8);
const long = (value) => Uint8Array.of(value, value >>> 8, value >>> 16, value >>> 24);

function dosTime(now) {
  const time = (now.getHours() << 11) | (now.getMinutes() << 5) | (now.getSeconds() >> 1);
  return [short(time), short(((now.getFullYear() - 1980) << 9) | ((now.getMonth() + 1) << 5) | now.getDate())];
}

export async function zip(files) {
  const [entries, directory] = [[], []];
  let offset = 0;
  for (const file of files) {
    const name = new TextEncoder().encode(file.name);
    const sizes = [long(file.size), long(file.size), short(name.length), short(0)];
    const header = [short(20), short(UTF8_NAMES), short(0), ...dosTime(new Date()), long(await crc32(file)), ...sizes];
    entries.push(new Blob([long(0x04034b50), ...header, name, file]));
    directory.push(long(0x02014b50), short(20), ...header, new Uint8Array(10), long(offset), name);
    offset += entries.at(-1).size;
  }
  const listing = new Blob(directory);
  const end = [long(0x06054b50), long(0), short(files.length), short(files.length), long(listing.size), long(offset)];
  return new Blob([...entries, listing, ...end, short(0)], { type: "application/zip" });
}
