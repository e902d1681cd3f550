"""onnxgen fmt"""

import random
import re
import shutil

from support.command import execute
from support.paths import ROOT

UNTIDY = """\


domain   "a.b"
## Kept,  as   it is.\t
op Scale < T:f32|f64 , S : f32> ( X :T,B ?: optional<seq<S>>, rest ... :T ;
 mode:"a"|"b"="a" , .. window )->( Y:T )since 1{

\tlet ( a,b )=( - 1,[ * X . shape [ 1 : ] , 2e-3 ] )# why
      verify a<0 and not(b==[ ])
else "{a+1}  #  {f( "x" )}"



  # Before a statement.
lower Y [ * i ]{
if a>0{ sum ( k<3 , * j<X.shape )from (0){k*- 2} }
else if a in 0 .. 3 {
X[*i]??(size:1).size
# Before a brace.

}else{ match a{1|2=>3,_=>4} }
}
}
rewrite   r :
Scale(y@shared Scale( known x ),_;mode :m)
when x.rank>1 and
true
=>{
x
}"""

TIDY = """\
domain "a.b"
## Kept,  as   it is.
op Scale<T: f32 | f64, S: f32>(X: T, B?: optional<seq<S>>, rest...: T;
    mode: "a" | "b" = "a", ..window) -> (Y: T) since 1 {
  let (a, b) = (-1, [*X.shape[1:], 2e-3])    # why
  verify a < 0 and not (b == [])
    else "{a+1}  #  {f( "x" )}"

  # Before a statement.
  lower Y[*i] {
    if a > 0 { sum(k < 3, *j < X.shape) from (0) { k * -2 } }
    else if a in 0..3 {
      X[*i] ?? (size: 1).size
      # Before a brace.
    } else { match a { 1 | 2 => 3, _ => 4 } }
  }
}
rewrite r:
  Scale(y @ shared Scale(known x), _; mode: m)
  when x.rank > 1 and
    true
  => {
    x
  }
"""


def test_layout(tmp_path):
    file = tmp_path / "a.onnxrule"
    file.write_text(UNTIDY)
    file.chmod(0o640)
    (tmp_path / "link.onnxrule").symlink_to(file)
    assert "a.onnxrule is not formatted" in execute("onnxgen", "fmt", "--check", file, status=1).stderr
    assert file.read_text() == UNTIDY
    execute("onnxgen", "fmt", tmp_path / "link.onnxrule")
    assert (file.read_text(), file.stat().st_mode & 0o777) == (TIDY, 0o640)
    execute("onnxgen", "fmt", "--check", file)


def test_a_syntax_error_leaves_the_file_alone(tmp_path):
    file = tmp_path / "a.onnxrule"
    file.write_text("fn  f( = 1")
    assert "expected" in execute("onnxgen", "fmt", file, status=1).stderr
    assert file.read_text() == "fn  f( = 1"


def test_spacing_does_not_decide_the_layout(tmp_path):
    """Stretches the indentation and spaces of all the rules at random, and gets them back."""
    chance = random.Random(0)

    def stretch(match):
        return match[0] if match[0].strip() else " " * chance.randint(1, 4)

    shutil.copytree(ROOT / "rules", tmp_path / "rules")
    files = sorted((tmp_path / "rules").rglob("*.onnxrule"))
    originals = [file.read_text() for file in files]
    for file, text in zip(files, originals):
        file.write_text(re.sub(r'(?m)#.*|".*| +|^(?=\w)|(?<=[(\[])|(?=[)\],])', stretch, text))
    execute("onnxgen", "fmt", tmp_path / "rules")
    for file, text in zip(files, originals):
        assert file.read_text() == text
