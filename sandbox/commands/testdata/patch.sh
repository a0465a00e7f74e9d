Scripts for patch. Each compares its messages too.

### Offsets, fuzz and backups
seq 40 > old; sed '5s/$/x/; 20d; 35a new' old > new; diff -u --label a/f --label b/f old new > p
cp old f; patch -p1 < p; cmp f new
(echo top; seq 15; seq 18 40) > f; patch -p1 -i p; echo $?
sed '2s/$/y/; 37s/$/y/' old > f; patch --no-backup-if-mismatch f p
cp old f; patch -b -z .bak f p; patch -R f p; cmp f old

### Rejects
seq 40 > old; sed '5s/$/x/; 10a new
20d; 35s/$/x/' old > new; diff -u --label a/f --label b/f old new > p
sed '20s/$/y/' old > f; patch --dry-run -p1 < p; patch -p1 < p; echo $?
sed '20s/$/y/' old > g; patch -s -r rejects g p; sed '3s/$/y/' old > h; patch -F0 -r - h p

### A patch that was applied before
seq 9 > f; seq 9 | sed 5s/$/x/ > new; diff -u --label f --label f f new > p
patch < p; patch < p; echo $?; patch -N < p; echo $?; rm f.rej; patch -t < p; patch -R < p; patch -R -t < p; patch -f < p

### The other formats, and the last newline
seq 12 > old; printf '0\n1\n2\n3\n4\nx\n6\n7\n8\n9\n10\n12' > new
for format in -c -C0 '' -U0 -u; do
	diff $format old new > p
	cp old f; patch f p; cmp f new; patch -R f p; cmp f old
done; rm p

### Trees
cp -r src a; cp -r src b; rm b/lib/*; rmdir b/lib; mkdir -p b/x/y; echo new > b/x/y/z; echo more >> b/main.go
diff -ruN a b > p; patch -d src -p1 < p; diff -r src b; patch -d src -p1 -N -r - < p; patch -d src -p1 -R -i ../p; diff -r src a; rm p

### git's headers
echo old > é; touch odd; LC_ALL=C.UTF-8 patch -p1 <<'EOF'
From 1234 Mon Sep 17 00:00:00 2001
Subject: [PATCH] Tidy up

---
 fruit.txt | 2 +-

diff --git a/fruit.txt b/fruit.txt
index 1111111..2222222 100644
--- a/fruit.txt
+++ b/fruit.txt
@@ -1,2 +1,2 @@ heading
-banana
+kiwi
 apple
diff --git a/fruit.txt b/copy.txt
similarity index 100%
copy from fruit.txt
copy to copy.txt
diff --git a/run.sh b/run.sh
old mode 100755
new mode 100644
diff --git a/docs/guide.md b/manual/guide.md
similarity index 90%
rename from docs/guide.md
rename to manual/guide.md
--- a/docs/guide.md
+++ b/manual/guide.md
@@ -1,2 +1,2 @@
-# Guide
+# Manual
 
diff --git a/bin/tool b/bin/tool
new file mode 100755
index 0000000..3333333
--- /dev/null
+++ b/bin/tool
@@ -0,0 +1 @@
+echo hi
diff --git a/blank b/blank
new file mode 100644
index 0000000..e69de29
diff --git a/empty b/empty
deleted file mode 100644
index e69de29..0000000
diff --git a/nonl.txt b/nonl.txt
deleted file mode 100644
--- a/nonl.txt
+++ /dev/null
@@ -1,3 +0,0 @@
-first
-second
-last
\ No newline at end of file
diff --git a/link.txt b/link.txt
index 4444444..5555555 120000
--- a/link.txt
+++ b/link.txt
@@ -1 +1 @@
-fruit.txt
\ No newline at end of file
+copy.txt
\ No newline at end of file
diff --git a/odd/with space.txt b/odd/with space.txt
--- a/odd/with space.txt	
+++ b/odd/with space.txt	
@@ -1 +1 @@
-space
+room
diff --git "a/\303\251" "b/\303\251"
--- "a/\303\251"
+++ "b/\303\251"
@@ -1 +1 @@
-old
+changed
-- 
2.39.0
EOF

### Files that are missing, present or not as the patch says
printf -- '--- a/src/nothing\n+++ b/src/nothing\n@@ -1 +1 @@\n-a\n+b\n' > p; patch -p1 < p; echo $?; patch -t < p; patch -s -p1 < p
printf -- '--- /dev/null\n+++ fruit.txt\n@@ -0,0 +1 @@\n+a\n' | patch; echo $?
printf -- '--- gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n' | patch -N; echo $?
printf -- '--- fruit.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-banana\n' | patch; echo $?
printf -- '--- link.txt\n+++ link.txt\n@@ -1 +1 @@\n-apple\n+b\n' | patch; echo $?

### Names that lead outside
cd src
printf -- '--- ../fruit.txt\n+++ ../fruit.txt\n@@ -1 +1 @@\n-banana\n+b\n' | patch -p0; echo $?
printf -- '--- /dev/null\n+++ b/lib/../../made\n@@ -0,0 +1 @@\n+b\n' | patch -p1; echo $?

### Line endings and blanks
printf -- '--- f\n+++ f\n@@ -1,3 +1,3 @@\n one\n-two words\n+two\n\n' > p; printf 'one\ntwo words\n\n' > lf
cp lf f; sed 's/$/\r/' p | patch
cp crlf.txt f; patch < p; rm f.*
sed '4,$s/$/\r/' p | sed '$s/^/ /' | patch
cp lf f; sed 's/^/  /' p | patch -s
printf 'one\ntwo \t words \n\n' > f; patch -l < p
cp lf f; sed '$d' p | patch

### Output elsewhere
seq 3 > f; seq 4 | diff f - > p; patch -o out f p; chmod 644 out; patch -o - f p; patch -d src ../f ../p; seq 4 | diff - empty | patch -E f

### What is no patch
patch < README.md; echo $?; patch < empty; echo $?; patch -i missing; echo $?; patch -d missing < empty
