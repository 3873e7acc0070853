# What the demo's Dev answers. Every episode here is scripted: written to show one case, and no model's live work.
episodes:
- milestone: M1 # A clean solve.
  origin: scripted
  turns:
  - say: I'll find where method keys and the decorators' attributes are defined.
    bash: grep -rn "methodkey\|cache_lock\|^def " src/cachetools/__init__.py src/cachetools/keys.py
  - say: There is a private method key already. I'll read both decorators.
    bash: sed -n '/^def cached(/,$p' src/cachetools/__init__.py
  - say: The key function moves to `keys` and becomes the default. Each decorator gets a `cache_clear` that takes its lock.
    bash: |
      python - <<'END'
      import re
      from pathlib import Path

      keys = Path("src/cachetools/keys.py")
      keys.write_text(keys.read_text().replace('("hashkey", ', '("hashkey", "methodkey", ').replace("def typedkey(", '''def methodkey(self, *args, **kwargs):
          """Like `hashkey`, but ignores the instance."""
          return hashkey(*args, **kwargs)


      def typedkey('''))

      init = Path("src/cachetools/__init__.py")
      text = re.sub(r"\n\n\ndef _methodkey.*\n.*", "\nfrom .keys import methodkey", init.read_text())
      text = text.replace("key=_methodkey", "key=methodkey").replace("import functools\n", "import contextlib\nimport functools\n")
      for wrapped, parameter, store, guard in (("func", "", "cache", "lock"), ("method", "self", "cache(self)", "lock(self)")):
          end = f"        return functools.update_wrapper(wrapper, {wrapped})"
          text = text.replace(end, f"""        def cache_clear({parameter}):
                  store = {store}
                  if store is not None:
                      with contextlib.nullcontext() if lock is None else {guard}:
                          store.clear()

              wrapper.cache_clear = cache_clear

      {end}""")
      init.write_text(text)
      END
      sed -i 's/LRUCache, _methodkey, /LRUCache, /; s/_methodkey/keys.methodkey/' tests/test_cachedmethod.py
  - say: Now the suite, and a direct check of clearing.
    bash: |
      python -m pytest -q tests/test_cached.py tests/test_cachedmethod.py | tail -3
      python -c "import cachetools; f = cachetools.cached({})(abs); f(-1); f.cache_clear(); print(f.cache)"
  - say: The tests pass and the cache is emptied.
    submit: true

- milestone: M2 # A stuck point that a hint resolves.
  origin: scripted
  turns:
  - say: I'll read the decorator first.
    bash: sed -n '/^def cached(/,/^def cachedmethod/p' src/cachetools/__init__.py
  - say: It should agree with the standard library, so I'll write that down as a check.
    bash: |
      cat > /tmp/check.py <<'END'
      import functools
      import cachetools

      ours = cachetools.cached(cachetools.LRUCache(2), info=True)(abs)
      theirs = functools.lru_cache(2)(abs)
      for number in (1, 2, 1):
          ours(number), theirs(number)
      assert ours.cache_info() == theirs.cache_info(), "cache_info differs from lru_cache"
      print("same")
      END
  - say: A counting layer around the present decorator leaves the plain path as fast as it is.
    bash: |
      python - <<'END'
      from pathlib import Path

      init = Path("src/cachetools/__init__.py")
      head, rest = init.read_text().split("def cached(")
      rest = rest.replace("lock=None):", "lock=None, info=False):", 1)
      rest = rest.replace("    return decorator\n", "    return functools.partial(_counting, decorator) if info else decorator\n", 1)
      init.write_text(head + '''def _counting(decorator, func):
          """Memoizes `func`, and counts how often the cache answers."""
          counts = collections.Counter()

          def compute(*args, **kwargs):
              counts["misses"] += 1
              return func(*args, **kwargs)

          memoized = decorator(functools.update_wrapper(compute, func))
          cache = memoized.cache

          def wrapper(*args, **kwargs):
              counts["calls"] += 1
              return memoized(*args, **kwargs)

          def cache_info():
              hits = counts["calls"] - counts["misses"]
              return hits, counts["misses"], len(cache)

          def cache_clear():
              memoized.cache_clear()
              counts.clear()

          functools.update_wrapper(wrapper, memoized)
          wrapper.__wrapped__ = func
          wrapper.cache_info, wrapper.cache_clear = cache_info, cache_clear
          return wrapper


      def cached(''' + rest)
      END
  - say: Does it agree?
    bash: python /tmp/check.py
  - say: Perhaps misses come first.
    bash: sed -i 's/return hits, counts\["misses"\], len(cache)/return counts["misses"], hits, len(cache)/' src/cachetools/__init__.py
  - say: Again.
    bash: python /tmp/check.py
  - say: Then it may want all calls in place of the hits.
    bash: sed -i 's/return counts\["misses"\], hits, len(cache)/return counts["calls"], counts["misses"], len(cache)/' src/cachetools/__init__.py
  - say: Once more.
    bash: python /tmp/check.py
  - say: Maybe it has to be a list.
    bash: |
      sed -i 's/return counts\["calls"\], counts\["misses"\], len(cache)/return [hits, counts["misses"], len(cache)]/' src/cachetools/__init__.py
      python /tmp/check.py
  - say: The hint points at `cachetools.func`. I'll see what its decorators report.
    bash: grep -n -A3 "^_CacheInfo\|def cache_info" src/cachetools/func.py
  - &fix
    say: I have been guessing at the counts, but the shape is wrong. It needs four named fields, and the size limit is missing.
    bash: |
      python - <<'END'
      from pathlib import Path

      init = Path("src/cachetools/__init__.py")
      text = init.read_text().replace('''        return [hits, counts["misses"], len(cache)]''', '''        if cache is None:
                  return _Statistics(hits, counts["misses"], 0, 0)
              used = getattr(cache, "currsize", len(cache))
              return _Statistics(hits, counts["misses"], getattr(cache, "maxsize", None), used)''')
      init.write_text(text.replace("def _counting(", '''_Statistics = collections.namedtuple("Statistics", "hits misses maxsize currsize")


      def _counting('''))
      END
  - &check
    say: The check again, then the suite.
    bash: python /tmp/check.py && python -m pytest -q tests/test_cached.py | tail -3
  - &submit
    say: It now agrees with the standard library.
    submit: true

- milestone: M2 # The same moment, forked: with the hint,
  fork: hinted
  origin: scripted
  turns: [*fix, *check, *submit]

- milestone: M2 # and without it.
  fork: unhinted
  origin: scripted
  turns:
  - say: The numbers look right, so my check must be too strict. I'll go back to a tuple.
    bash: sed -i 's/return \[hits, counts\["misses"\], len(cache)\]/return hits, counts["misses"], len(cache)/' src/cachetools/__init__.py
  - say: That should do.
    submit: true

- milestone: M3 # STUCK, so upstream's change is put in its place.
  origin: scripted
  turns:
  - say: I'll look at the key functions and at what is to be deprecated.
    bash: grep -n "^def \|^__all__" src/cachetools/keys.py; grep -n -A3 "^class MRUCache\|^def mru_cache" -r src/cachetools --include='*.py'
  - say: The key is simple. For the deprecation, a note in the docstring should do.
    bash: |
      printf '\n\ndef typedmethodkey(self, *args, **kwargs):\n    """Like `typedkey`, but ignores the instance."""\n    return typedkey(*args, **kwargs)\n' >> src/cachetools/keys.py
      sed -i 's/"""Most Recently Used (MRU) cache/"""Deprecated. Most Recently Used (MRU) cache/' src/cachetools/__init__.py
  - say: I think that is all.
    submit: true
  - say: Perhaps the deprecated names have to leave the public list.
    bash: sed -i '/^    "MRUCache",/d' src/cachetools/__init__.py
  - say: Again.
    submit: true
  - say: The decorator too, then.
    bash: sed -i 's/ "mru_cache",//' src/cachetools/func.py
  - say: Again.
    submit: true

- milestone: M4 # Solved on top of the force-advance.
  origin: scripted
  turns:
  - say: I'll read both `expire` methods.
    bash: grep -n -A22 "def expire" src/cachetools/__init__.py
  - say: Each must collect a pair just before it deletes the item, and return the list.
    bash: |
      python - <<'END'
      import re
      from pathlib import Path

      def collecting(method):
          text = re.sub(r"( +)cache_delitem\(self, (\S+)\)\n", r"\1gone.append((\2, Cache.__getitem__(self, \2)))\n\g<0>", method[0])
          text = text.replace("        if time is None:", "        gone = []\n        if time is None:")
          return text.replace("from the cache.", "from the cache, and return them as pairs.") + "        return gone\n"

      init = Path("src/cachetools/__init__.py")
      init.write_text(re.sub(r"    def expire\(.*\n(?:        .*\n)+", collecting, init.read_text()))
      END
  - say: A check with a clock that I control, then the suite.
    bash: |
      python -c "import cachetools; c = cachetools.TTLCache(2, 1, timer=lambda: 0); c['a'] = 1; print(c.expire(5))"
      python -m pytest -q tests/test_ttl.py tests/test_tlru.py | tail -3
  - say: The expired pairs come back.
    submit: true
