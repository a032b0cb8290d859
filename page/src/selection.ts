// A refresh would spoil a selection, so the page must know of one from the moment that it may begin.

import { useEffect, useState } from "preact/hooks";

export type Selecting = "no" | "pressing" | "selected";

export function useSelecting(): Selecting {
  const [pressing, setPressing] = useState(false);
  const [selected, setSelected] = useState(false);
  useEffect(() => {
    const listeners = new AbortController();
    const { signal } = listeners;
    const look = () => setSelected(getSelection()?.isCollapsed === false);
    const release = () => {
      look();
      setPressing(false);
    };
    document.addEventListener("selectionchange", look, { signal });
    addEventListener("pointerdown", (event) => setPressing(event.button === 0), { signal });
    for (const end of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(end, release, { signal });
    return () => listeners.abort();
  }, []);
  return selected ? "selected" : pressing ? "pressing" : "no";
}
