// A link carries its code after the #, which neither a proxy's log nor a link preview sees.
function pair() {
  const code = location.hash.slice(1);
  if (code) {
    history.replaceState(null, "", location.pathname);
    document.getElementById("code").value = code;
    document.querySelector("form").submit();
  }
}

addEventListener("hashchange", pair);
pair();
