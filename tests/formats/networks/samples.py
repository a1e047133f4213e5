"""One small network in every dialect, and files that use each format's rarer features.

In `TWINS`, wet (yes, no) depends on rain (heavy, light, none) and hose (on, off).
"""

RAIN, HOSE = [0.1, 0.2, 0.7], [0.4, 0.6]
WET = [[[0.99, 0.01], [0.9, 0.1]], [[0.8, 0.2], [0.5, 0.5]], [[0.7, 0.3], [0.5, 0.5]]]

BIF = """network garden { property author = "nobody; at all"; }
variable rain { type discrete [ 3 ] { heavy, light, none }; property "position = (1, 2)"; }
variable hose { type discrete[2] { "on" "off" }; /* a comment with a } in it */ }
variable wet { type discrete [ 2 ] { yes, no };
  property no semicolon
}
probability ( rain ) { table 0.1, 0.2, 0.7; }
probability ( hose ) { default 0.4 0.6; }
probability ( wet | rain, hose ) {
  (light, on) 0.8, 0.2;  // any order
  default 0.5, 0.5;
  (heavy, off) 9e-1, .1;
  ("heavy" "on") 0.99 0.01;
  (none, on) 0.7, 0.3;
}
"""
BIF_FLAT = """probability ("wet" "rain" "hose") { table .99 .9 .8 .5 .7 .5 .01 .1 .2 .5 .3 .5; }
probability ("rain") { table .1 .2 .7; } probability ("hose") { table .4 .6; }
variable "rain" { type discrete[3] { "heavy" "light" "none" }; }
variable "hose" { type discrete[2] { "on" "off" }; }
variable "wet" { type discrete[2] { "yes" "no" }; }
"""
XMLBIF = """<?xml version="1.0"?>
<!DOCTYPE BIF [ <!ATTLIST VARIABLE TYPE (nature|decision|utility) "nature"> ]>
<BIF VERSION="0.3"><NETWORK><NAME>garden</NAME>
<VARIABLE><NAME>rain</NAME><OUTCOME>heavy</OUTCOME><OUTCOME>light</OUTCOME><OUTCOME>none</OUTCOME>
  <PROPERTY>position = (1,2)</PROPERTY></VARIABLE>
<VARIABLE TYPE="nature"><NAME>hose</NAME><OUTCOME>on</OUTCOME><OUTCOME>off</OUTCOME></VARIABLE>
<variable><name> wet </name><outcome>yes</outcome><outcome>no</outcome></variable>
<DEFINITION><FOR>rain</FOR><TABLE>0.1 0.2 0.7</TABLE></DEFINITION>
<DEFINITION><FOR>hose</FOR><TABLE>0.4 <!-- on, then off --> 0.6</TABLE></DEFINITION>
<DEFINITION><FOR>wet</FOR><GIVEN>rain</GIVEN><GIVEN>hose</GIVEN>
  <TABLE>.99 .01 .9 .1 .8 .2 .5 .5 .7 .3 .5 .5</TABLE></DEFINITION>
</NETWORK></BIF>
"""
XMLBIF_OLD = """<?XML VERSION="1.0"?>
<BIF><NETWORK><NAME>garden</NAME>
<VARIABLE><NAME>rain</NAME><TYPE>discrete</TYPE><VALUE>heavy</VALUE><VALUE>light</VALUE><VALUE>none</VALUE>
</VARIABLE>
<VARIABLE><NAME>hose</NAME><TYPE>discrete</TYPE><VALUE>on</VALUE><VALUE>off</VALUE></VARIABLE>
<VARIABLE><NAME>wet</NAME><TYPE>discrete</TYPE><VALUE>yes</VALUE><VALUE>no</VALUE></VARIABLE>
<PROBABILITY><FOR>rain</FOR><TABLE>0.1 0.2 0.7</TABLE></PROBABILITY>
<PROBABILITY><FOR>hose</FOR><DEFAULT><TABLE>0.4 0.6</TABLE></DEFAULT></PROBABILITY>
<PROBABILITY><FOR>wet</FOR><GIVEN>rain</GIVEN><GIVEN>hose</GIVEN>
  <TABLE>.99 .9 .8 .5 0 .5 .01 .1 .2 .5 1 .5</TABLE>
  <ENTRY><VALUE>none</VALUE><VALUE>on</VALUE><TABLE>0.7 0.3</TABLE></ENTRY></PROBABILITY>
</NETWORK></BIF>
"""
NET = """% A class with no instances is a plain network.
class garden {
  inputs = (); HR_Desc = "100% \\"wet\\"; {or not}";
  discrete node rain { states = ("heavy" "light" "none"); position = (1 -2); }
  node hose { states = (on off); }
  node wet { states = ("yes" "no"); label = ""; }
  potential (rain |) { data = (1 2 7); }
  potential (hose) { model_nodes = (); model_data = (if (1 == 1, 0, 1)); data = (0.4 0.6); }
  potential (wet | rain hose) {
    data = (((0.99 0.01)  % rain=heavy (hose=on
             (9 1)) ((0.8 0.2) (1 1)) ((0.7 0.3) (0.5 0.5)));
    experience = ((1 1) (1 1) (1 1));
  }
}
"""
XDSL = """<?xml version="1.0" encoding="ISO-8859-1"?>
<smile version="1.0" id="garden"><nodes>
<cpt id="rain"><state id="heavy"/><state id="light"/><state id="none"/>
  <probabilities>0.1 0.2 0.7</probabilities><property id="source">none</property></cpt>
<cpt id="hose"><state id="on"/><state id="off"/><probabilities>0.4 0.6</probabilities></cpt>
<cpt id="wet"><state id="yes"/><state id="no"/><parents>rain hose</parents>
  <probabilities>.99 .01 .9 .1 .8 .2 .5 .5 .7 .3 .5 .5</probabilities></cpt>
</nodes><extensions><genie version="1.0" name="garden"><submodel id="sky">
<node id="rain"><name>rain</name><position>0 0 2 4</position></node></submodel></genie></extensions></smile>
"""
DNE = """// ~->[DNET-1]->~
bnet garden {
comment = "a long \\
    line; with // in it";
visual V1 { nodefont = font {shape= "Arial"; size= 10;}; };
define node Plain { kind = NATURE; discrete = TRUE; states = (yes, no); };
node wet (Plain) { parents = (rain, hose); inputs = (, h);
  probs = (((0.99, 0.01), // heavy on
            (0.9, 0.1)), ((0.8, 0.2), (0.5, 0.5)), ((0.7, 0.3), (0.5, 0.5)));  // the end ;
  };
node rain (Plain) { states = (heavy, light, none); probs = (0.1, 0.2, 0.7); visual V1 { center = (1, 2); }; };
node hose { kind = NATURE; discrete = TRUE; statetitles = ("on", "off"); probs = (0.4, 0.6); };
};
"""
TWINS = {
    "bif": BIF,
    "flat bif": BIF_FLAT,
    "xmlbif": XMLBIF,
    "old xmlbif": XMLBIF_OLD,
    "net": NET,
    "xdsl": XDSL,
    "dne": DNE,
}

UAI = """BAYES
3
3 1 2
3
3 1 0 2  # The child is last.
1 0
1 1
6 0.9 0.1 0.8 0.2 0.7 0.3
3 0.1 0.2 0.7
1 1
"""
XDSL_DIAGRAM = """<smile version="1.0" id="Unnamed"><nodes>
<cpt id="a"><state id="low"/><state id="off"/><state id="high"/><probabilities>.2 .3 .5</probabilities></cpt>
<noisymax id="b"><state id="strong"/><state id="weak"/><state id="absent"/><parents>a</parents>
  <strengths>2 0 1</strengths><parameters>.6 .3 .1  .1 .4 .5  0 0 1  0 .1 .9</parameters></noisymax>
<deterministic id="c"><state id="on"/><state id="off"/><parents>b</parents>
  <resultingstates>on on off</resultingstates></deterministic>
<decision id="d"><state id="go"/><state id="stay"/><parents>c</parents></decision>
<utility id="u"><parents>d</parents><utilities>1 2</utilities></utility>
<utility id="v"><parents>c</parents><utilities>3 4</utilities></utility>
<utility id="w"><utilities>5</utilities></utility>
<mau id="inner"><parents>u v</parents><weights>2 -1</weights></mau>
<mau id="outer"><parents>inner u</parents><weights>10 0.5</weights></mau>
</nodes></smile>
"""
DNE_DIAGRAM = """bnet levels {
node count { kind = NATURE; discrete = TRUE; numstates = 3; probs = (0.2, 0.3, 0.5); };
node score { kind = NATURE; discrete = TRUE; levels = (5, 7); parents = (count); functable = (#1, #0, 7); };
node size { kind = NATURE; discrete = FALSE; levels = (0, 0, 2, INFINITY); parents = (count);
  functable = (0, 2, 1.5); };
node flag { kind = NATURE; discrete = TRUE; states = (up, down); parents = (score); functable = (down, up); };
node act { kind = DECISION; discrete = TRUE; states = (go, stay); parents = (flag); };
node gain { kind = UTILITY; discrete = FALSE; parents = (act, score); functable = ((10, -10), (0, 0)); };
};
"""
DNE_ASYMMETRIC = """bnet asymmetric {
node door { states = (a, b, c); probs = (0.6, 0.4, 0); };
node prize { levels = (0, 5, 9); statetitles = (, , "big"); title = "The\\
  \\| prize"; };
node peek { states = (yes, no); parents = (door); probs = ((#0), (0.25, 0.75), (@imposs, @imposs)); };
node echo { states = (yes, no); parents = (door); functable = (no, yes, @imposs); };
node act { kind = DECISION; states = (go, stay); parents = (door); };
node gain { kind = UTILITY; parents = (door, act); functable = ((@imposs, -7), (3, 1), (@imposs, @imposs)); };
};
"""
NET_DIAGRAM = """net { node_size = (80 40); }
node size { states = ("" ""); subtype = interval; state_values = (0 2.5 infinity); }
node flag { states = ("" ""); subtype = boolean; }
decision dose { states = ("" ""); subtype = number; state_values = (10 20); }
utility gain { label = "Gain"; }
potential (size) { data = (1 3); }
potential (flag | size) { data = ((1 0) (0 1)); }
potential (dose | flag) {}
potential (gain | dose size) { data = ((8 0) (0 4)); }
"""
OTHERS = {
    "uai": UAI,
    "xdsl diagram": XDSL_DIAGRAM,
    "dne diagram": DNE_DIAGRAM,
    "net diagram": NET_DIAGRAM,
    "asymmetric dne": DNE_ASYMMETRIC,
}
