/** A stand-in for the part of lakeFS's API that tables use: branches of objects, commits, and three-way merges. */

import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const KEYS = { access_key_id: "lakefs", secret_access_key: "lakefs-test" };
const AUTHORIZATION = `Basic ${Buffer.from("lakefs:lakefs-test").toString("base64")}`;
const refuse = (status, message) => [status, { message }];

export async function startLakeFs() {
  /** `base` is what a branch last shared with main, `objects` what it has committed, and `staged` the rest, with null for a delete. */
  const branches = new Map([["main", { base: new Map(), objects: new Map(), staged: new Map(), log: [] }]]);
  /** `refuses` stands for a pre-merge hook. It is asked about each path that a merge would change. */
  const hooks = { refuses: (_path: string) => false };
  const seen = ({ objects, staged }, path) => (staged.has(path) ? staged.get(path) : objects.get(path));
  const stats = (path, { bytes, checksum, mtime }) => ({
    path,
    path_type: "object",
    physical_address: checksum,
    checksum,
    mtime,
    size_bytes: bytes.length,
  });
  const apply = (objects, changes) => {
    for (const [path, object] of changes) object ? objects.set(path, object) : objects.delete(path);
  };

  function list(branch, { prefix = "", after = "", delimiter, amount = 100 }) {
    const paths = [...new Set([...branch.objects.keys(), ...branch.staged.keys()])].filter(
      (path) => path.startsWith(prefix) && seen(branch, path),
    );
    const folded = paths.map((path) =>
      path.slice(0, (delimiter && path.indexOf(delimiter, prefix.length) + 1) || undefined),
    );
    const all = [...new Set(folded)].filter((path) => path > after).sort();
    const results = all
      .slice(0, amount)
      .map((path) =>
        seen(branch, path)
          ? stats(path, seen(branch, path))
          : { path, path_type: "common_prefix", physical_address: "", checksum: "", mtime: 0 },
      );
    const pagination = {
      has_more: all.length > amount,
      next_offset: results.at(-1)?.path ?? "",
      results: results.length,
      max_per_page: 1000,
    };
    return [200, { results, pagination }];
  }

  function read({ bytes }, range) {
    const [, start, last] = /^bytes=(\d+)-(\d+)$/.exec(range) ?? [];
    if (start === undefined) return [200, bytes];
    return start < bytes.length ? [206, bytes.subarray(Number(start), Number(last) + 1)] : refuse(416, "bad range");
  }

  function merge(source, target, { message, strategy }) {
    if (target.staged.size > 0) return refuse(400, "uncommitted changes (dirty branch)");
    const differs = (left, right, path) => left.get(path)?.checksum !== right.get(path)?.checksum;
    const changed = [...new Set([...source.base.keys(), ...source.objects.keys()])].filter((path) =>
      differs(source.base, source.objects, path),
    );
    const conflicts = changed.some(
      (path) => differs(source.base, target.objects, path) && differs(source.objects, target.objects, path),
    );
    if (changed.some(hooks.refuses)) return refuse(412, "pre-merge hook aborted");
    if (conflicts && strategy !== "source-wins") return refuse(409, "conflict found");
    apply(
      target.objects,
      changed.map((path) => [path, source.objects.get(path)]),
    );
    target.log.push({ message, changed });
    return [200, { reference: randomUUID() }];
  }

  async function answer({ method, url, headers }, body) {
    if (headers.authorization !== AUTHORIZATION) return refuse(401, "error authenticating request");
    const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
    const [, kind, name, rest] =
      /^\/api\/v1\/repositories\/lake\/(branches|refs)(?:\/([^/]+))?(.*)$/.exec(pathname) ?? [];
    const json = headers["content-type"] === "application/json" && body.length > 0 ? JSON.parse(body) : {};
    const [branch, path] = [branches.get(name ?? json.source), searchParams.get("path")];
    if (!branch) return refuse(404, "not found");
    const object = seen(branch, path);
    switch (`${method} ${kind}${rest.replace(/(?<=^\/merge).*/, "")}`) {
      case "POST branches":
        branches.set(json.name, {
          base: new Map(json.source === "main" ? branch.objects : branch.base),
          objects: new Map(branch.objects),
          staged: new Map(),
          log: [],
        });
        return [201, Buffer.from(randomUUID())];
      case "DELETE branches":
        branches.delete(name);
        return [204];
      case "POST branches/objects": {
        const form = await new Response(body, { headers: { "content-type": headers["content-type"] } }).formData();
        const bytes = Buffer.from(await form.get("content").arrayBuffer());
        branch.staged.set(path, {
          bytes,
          checksum: createHash("md5").update(bytes).digest("hex"),
          mtime: Math.floor(Date.now() / 1000),
        });
        return [201, stats(path, seen(branch, path))];
      }
      case "DELETE branches/objects":
        if (object) branch.staged.set(path, null);
        return object ? [204] : refuse(404, "not found");
      case "POST branches/commits":
        if (branch.staged.size === 0 && !json.allow_empty) return refuse(400, "commit: no changes");
        apply(branch.objects, branch.staged);
        branch.staged.clear();
        return [
          201,
          {
            id: randomUUID(),
            parents: [],
            committer: "test",
            message: json.message,
            creation_date: 0,
            meta_range_id: "",
          },
        ];
      case "POST refs/merge":
        return merge(branch, branches.get(rest.split("/").at(-1)), json);
      case "GET refs/objects/ls":
        return list(branch, Object.fromEntries(searchParams));
      case "GET refs/objects/stat":
        return object ? [200, stats(path, object)] : refuse(404, "not found");
      case "GET refs/objects":
        return object ? read(object, headers.range) : refuse(404, "not found");
      default:
        return refuse(501, "not in the stand-in");
    }
  }

  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request, await buffer(request));
    const isRaw = Buffer.isBuffer(body);
    const type = isRaw ? (status === 201 ? "text/html" : "application/octet-stream") : "application/json";
    response.writeHead(status, { "content-type": type }).end(isRaw ? body : JSON.stringify(body));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    root: "lakefs://lake/main",
    options: { endpoint: `http://127.0.0.1:${server.address().port}`, ...KEYS },
    branches,
    hooks,
    stop: () => void server.close().closeAllConnections(),
  };
}
