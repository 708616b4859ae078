// Tells from a package's name or manifest that it holds machine code, which a plugin can't run.
import { isObject } from "../../../base/json.ts";

/** Whether a name is like `@img/sharp-linux-x64`: such a package holds the machine code of another for one platform. */
export const isPlatformPackage = (name: string): boolean =>
  /\b(aix|android|darwin|freebsd|linux|linuxmusl|netbsd|openbsd|openharmony|sunos|win32|windows|wasm32)-\w|-wasm32$/.test(
    name,
  );

/** Whether a package's own machine code comes in such packages. One alone, named for another package, is a stray. */
export function hasPlatformPackages({ name, optionalDependencies: optional }: Record<string, unknown>): boolean {
  const found = Object.keys(isObject(optional) ? optional : {}).filter((one) =>
    /\b(linux|darwin)-(x64|arm64)\b/.test(one),
  );
  return found.length > 1 || found.some((one) => one.includes(/\w+/.exec(String(name))?.[0] ?? ""));
}

/** Whether the registry's entry for a package shows that it is native, or is built when it is installed. */
export const looksNative = (manifest: Record<string, unknown>): boolean =>
  Boolean(manifest.os || manifest.cpu || manifest.gypfile || manifest.hasInstallScript) ||
  hasPlatformPackages(manifest);
