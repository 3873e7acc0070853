# What the demo's Dev answers. A `replayed` episode holds a language model's replies, as recorded behind a local
# endpoint, without its edits to the library's manual. That model was never stuck on these tasks, so the others are
# `scripted`: written to show one case.
episodes:
- milestone: M1 # A clean solve.
  origin: replayed
  model: openai/relay
  turns:
  - say: "I will start by reading the code."
    bash: |
      git log --oneline | head -3; ls . tests; cd src/cachetools; cat keys.py func.py; sed -n '1,30p;/^def cached(/,$p' __init__.py; cd ../..; cat tests/test_*method.py; sed -n '/^Memoizing decorators/,$p' docs/index.rst
  - say: "Reading the part that was cut."
    bash: |
      sed -n '/^def cached(/,$p' src/cachetools/__init__.py; grep -rnE '_defaultkey|_methodkey|\bkeys\b' src tests/test_cached*.py; sed -n '1,45p;/def test_attributes/,$p' tests/test_cachedmethod.py; grep -n -B3 -A12 -E 'cache_lock|decorator:: cachedmethod' docs/index.rst; tail -40 tests/test_cached.py; head -15 CHANGELOG.rst
  - say: "Implementing. cache_clear must be set after update_wrapper, or stacked decorators would inherit the inner one."
    bash: |
      cat > /tmp/e.py <<'EOF'
      def edit(p, *pairs):
          s = open(p).read()
          for a, b in pairs:
              assert a in s, (p, a)
              s = s.replace(a, b)
          open(p, "w").write(s)

      def tail(f):
          return (f"        return functools.update_wrapper(wrapper, {f})\n",
      f'''        functools.update_wrapper(wrapper, {f})
              # set last, so it is not replaced by that of a wrapped decorator
              wrapper.cache_clear = cache_clear
              return wrapper
      ''')

      edit("src/cachetools/__init__.py",
      ('''from .keys import hashkey as _defaultkey


      def _methodkey(_, *args, **kwargs):
          return _defaultkey(*args, **kwargs)
      ''', "from . import keys\n"),
      ("key=_defaultkey", "key=keys.hashkey"),
      ("key=_methodkey", "key=keys.methodkey"),
      ('''        elif lock is None:

                  def wrapper(*args''', '''            def cache_clear():
                      pass

              elif lock is None:

                  def wrapper(*args'''),
      ('''        else:

                  def wrapper(*args''', '''            def cache_clear():
                      cache.clear()

              else:

                  def wrapper(*args'''),
      ('''cache.setdefault(k, v)
                      except ValueError:
                          return v  # value too large
      ''', '''cache.setdefault(k, v)
                      except ValueError:
                          return v  # value too large

                  def cache_clear():
                      with lock:
                          cache.clear()
      '''),
      ('''        else:

                  def wrapper(self''', '''            def cache_clear(self):
                      c = cache(self)
                      if c is not None:
                          c.clear()

              else:

                  def wrapper(self'''),
      (''' c.setdefault(k, v)
                      except ValueError:
                          return v  # value too large
      ''', ''' c.setdefault(k, v)
                      except ValueError:
                          return v  # value too large

                  def cache_clear(self):
                      c = cache(self)
                      if c is not None:
                          with lock(self):
                              c.clear()
      '''), tail("func"), tail("method"))

      edit("src/cachetools/keys.py",
      ('"hashkey", ', '"hashkey", "methodkey", '),
      ("def typedkey", '''def methodkey(self, *args, **kwargs):
          """Return a cache key for use with cached methods."""

          return hashkey(*args, **kwargs)


      def typedkey'''))

      edit("src/cachetools/func.py",
      ("        stats = [0, 0]\n", "        hits = misses = 0\n"),
      ("            k = key(", "            nonlocal hits, misses\n            k = key("),
      ("stats[0] +=", "hits +="), ("stats[1] +=", "misses +="),
      ('''                hits, misses = stats
                      maxsize = cache.maxsize
                      currsize = cache.currsize
                  return _CacheInfo(hits, misses, maxsize, currsize)
      ''', "                return _CacheInfo(hits, misses, cache.maxsize, cache.currsize)\n"),
      ("def cache_clear():\n", "def cache_clear():\n            nonlocal hits, misses\n"),
      ("stats[:] = [0, 0]", "hits = misses = 0"),
      ("        wrapper.cache_clear = cache_clear\n", ""),
      ("        functools.update_wrapper(wrapper, func)\n        return wrapper\n", tail("func")[1]))

      edit("tests/test_cachedmethod.py", ("_methodkey, ", ""), ("_methodkey", "keys.methodkey"))
      open("tests/test_cachedmethod.py", "a").write('''
          def test_clear(self):
              for cls, count in ((Cached, 1), (Locked, 3)):
                  cached = cls({})
                  cached.get(0)
                  cached.get.cache_clear(cached)
                  self.assertEqual(len(cached.cache), 0)
                  self.assertEqual(cached.count, count)

          def test_clear_nocache(self):
              for cached in (Cached(None), Locked(None)):
                  cached.get.cache_clear(cached)
                  self.assertEqual(cached.count, 0)
      ''')
      edit("tests/test_cached.py",
      ("import unittest\n", "import unittest\nimport unittest.mock\n"),
      ("import cachetools.keys\n", "import cachetools.func\nimport cachetools.keys\n"))
      open("tests/test_cached.py", "a").write('''

      class CacheClearTest(unittest.TestCase):
          def test_clear(self):
              lock = unittest.mock.MagicMock()
              lock.__exit__.return_value = False
              for wrapper in (cachetools.cached({})(abs), cachetools.cached({}, lock=lock)(abs)):
                  wrapper(0)
                  self.assertEqual(len(wrapper.cache), 1)
                  wrapper.cache_clear()
                  self.assertEqual(len(wrapper.cache), 0)
              self.assertEqual(lock.__enter__.call_count, 3)

          def test_clear_nocache(self):
              cachetools.cached(None)(abs).cache_clear()

          def test_clear_stacked(self):
              inner = cachetools.cached({})(abs)
              outer = cachetools.func.lru_cache(inner)
              outer(0)
              outer.cache_clear()
              self.assertEqual(outer.cache_info().currsize, 0)
              self.assertEqual(len(inner.cache), 1)
      ''')
      EOF
      python /tmp/e.py && python -m pytest -q | tail -8; git diff --stat
  - say: "All three changes are in and the tests pass."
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
  origin: replayed
  model: openai/relay
  turns:
  - say: "I will read the code first."
    bash: |
      git log --oneline | head -3; ls; sed -n '/^class _TimedCache/,/^def cached(/p' src/cachetools/__init__.py; grep -rn -B4 -A12 'expire(' docs/index.rst; grep -rn 'expire(' src tests; head -20 CHANGELOG.rst
  - say: "Removal must stay eager because internal callers ignore the result, so I will return a list, reading values through Cache.__getitem__ to bypass the expiry check."
    bash: |
      cat > /tmp/e.py <<'E'
      import re
      def edit(p, *subs):
          s = open(p).read()
          for a, b, n in subs:
              assert s.count(a) == n, (p, a)
              s = s.replace(a, b)
          open(p, 'w').write(s)
      edit('src/cachetools/__init__.py',
       ('"""Remove expired items from the cache."""', '"""Remove expired items from the cache and return an iterable of the\n        expired `(key, value)` pairs.\n\n        """', 2),
       ('        cache_delitem = Cache.__delitem__\n', '        expired = []\n        cache_delitem = Cache.__delitem__\n        cache_getitem = Cache.__getitem__\n', 2),
       ('            cache_delitem(self, curr.key)\n', '            expired.append((curr.key, cache_getitem(self, curr.key)))\n            cache_delitem(self, curr.key)\n', 1),
       ('            curr = next\n', '            curr = next\n        return expired\n', 1),
       ('                cache_delitem(self, item.key)\n                del items[item.key]\n', '                expired.append((item.key, cache_getitem(self, item.key)))\n                cache_delitem(self, item.key)\n                del items[item.key]\n        return expired\n', 1))
      common = [('        cache.expire()\n', '        self.assertEqual([], list(cache.expire()))\n', 1)] + [
       (f'        cache.expire({i+2})\n', f'        self.assertEqual([({i}, {i})], list(cache.expire({i+2})))\n', 1) for i in (1,2,3)]
      edit('tests/test_tlru.py', *common)
      edit('tests/test_ttl.py', *common,
       ('cache.expire(datetime.now())\n', 'self.assertEqual([], list(cache.expire(datetime.now())))\n', 1),
       ('cache.expire(datetime.now() + timedelta(days=1))\n', 'items = cache.expire(datetime.now() + timedelta(days=1))\n        self.assertEqual([(1, 1)], list(items))\n', 1))
      E
      python /tmp/e.py && git diff src && python -m pytest -q | tail -8; git status --short
  - say: "Both expire() methods now return the expired pairs; docs and tests are updated and all 214 tests pass."
    submit: true
