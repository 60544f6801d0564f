\ Written by formulations export
Minimize
 obj:
 +1.0 makespan
Subject To
 follows_route(0_2_0):
 -1.0 start(0_0)
 +1.0 start(0_2)
 <= -14.0
 follows_route(0_0_1):
 +1.0 start(0_0)
 -1.0 start(0_1)
 <= -12.0
 follows_route(1_2_1):
 -1.0 start(1_1)
 +1.0 start(1_2)
 <= -11.0
 follows_route(1_1_0):
 -1.0 start(1_0)
 +1.0 start(1_1)
 <= -11.0
 follows_route(2_2_0):
 -1.0 start(2_0)
 +1.0 start(2_2)
 <= -16.0
 follows_route(2_0_1):
 +1.0 start(2_0)
 -1.0 start(2_1)
 <= -18.0
 follows_route(3_1_2):
 +1.0 start(3_1)
 -1.0 start(3_2)
 <= -1.0
 follows_route(3_2_0):
 -1.0 start(3_0)
 +1.0 start(3_2)
 <= -8.0
 follows_route(4_0_2):
 +1.0 start(4_0)
 -1.0 start(4_2)
 <= -17.0
 follows_route(4_2_1):
 -1.0 start(4_1)
 +1.0 start(4_2)
 <= -1.0
 finished(0):
 -1.0 makespan
 +1.0 start(0_1)
 <= -19.0
 finished(1):
 -1.0 makespan
 +1.0 start(1_0)
 <= -13.0
 finished(2):
 -1.0 makespan
 +1.0 start(2_1)
 <= -6.0
 finished(3):
 -1.0 makespan
 +1.0 start(3_0)
 <= -13.0
 finished(4):
 -1.0 makespan
 +1.0 start(4_1)
 <= -11.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_1_0):
 +1.0 one_at_a_time_disjuncts(0)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(1)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_1_1):
 +1.0 one_at_a_time_disjuncts(2)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(3)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_1_2):
 +1.0 one_at_a_time_disjuncts(4)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(5)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_2_0):
 +1.0 one_at_a_time_disjuncts(6)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(7)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_2_1):
 +1.0 one_at_a_time_disjuncts(8)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(9)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_2_2):
 +1.0 one_at_a_time_disjuncts(10)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(11)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_3_0):
 +1.0 one_at_a_time_disjuncts(12)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(13)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_3_1):
 +1.0 one_at_a_time_disjuncts(14)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(15)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_3_2):
 +1.0 one_at_a_time_disjuncts(16)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(17)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_4_0):
 +1.0 one_at_a_time_disjuncts(18)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(19)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_4_1):
 +1.0 one_at_a_time_disjuncts(20)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(21)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(0_4_2):
 +1.0 one_at_a_time_disjuncts(22)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(23)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(1_2_0):
 +1.0 one_at_a_time_disjuncts(24)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(25)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(1_2_1):
 +1.0 one_at_a_time_disjuncts(26)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(27)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(1_2_2):
 +1.0 one_at_a_time_disjuncts(28)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(29)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(1_3_0):
 +1.0 one_at_a_time_disjuncts(30)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(31)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(1_3_1):
 +1.0 one_at_a_time_disjuncts(32)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(33)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(1_3_2):
 +1.0 one_at_a_time_disjuncts(34)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(35)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(1_4_0):
 +1.0 one_at_a_time_disjuncts(36)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(37)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(1_4_1):
 +1.0 one_at_a_time_disjuncts(38)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(39)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(1_4_2):
 +1.0 one_at_a_time_disjuncts(40)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(41)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(2_3_0):
 +1.0 one_at_a_time_disjuncts(42)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(43)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(2_3_1):
 +1.0 one_at_a_time_disjuncts(44)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(45)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(2_3_2):
 +1.0 one_at_a_time_disjuncts(46)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(47)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(2_4_0):
 +1.0 one_at_a_time_disjuncts(48)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(49)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(2_4_1):
 +1.0 one_at_a_time_disjuncts(50)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(51)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(2_4_2):
 +1.0 one_at_a_time_disjuncts(52)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(53)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(3_4_0):
 +1.0 one_at_a_time_disjuncts(54)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(55)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(3_4_1):
 +1.0 one_at_a_time_disjuncts(56)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(57)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_one_at_a_time_xor(3_4_2):
 +1.0 one_at_a_time_disjuncts(58)_binary_indicator_var
 +1.0 one_at_a_time_disjuncts(59)_binary_indicator_var
 = 1.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(0)_transformedConstraints(_constraint(1)_0_:
 +1.0 start(0_0)
 -1.0 start(1_0)
 +183.0 one_at_a_time_disjuncts(0)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(1)_transformedConstraints(_constraint(1)_0_:
 -1.0 start(0_0)
 +1.0 start(1_0)
 +184.0 one_at_a_time_disjuncts(1)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(2)_transformedConstraints(_constraint(1)_0_:
 +1.0 start(0_1)
 -1.0 start(1_1)
 +190.0 one_at_a_time_disjuncts(2)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(3)_transformedConstraints(_constraint(1)_0_:
 -1.0 start(0_1)
 +1.0 start(1_1)
 +182.0 one_at_a_time_disjuncts(3)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(4)_transformedConstraints(_constraint(1)_0_:
 +1.0 start(0_2)
 -1.0 start(1_2)
 +185.0 one_at_a_time_disjuncts(4)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(5)_transformedConstraints(_constraint(1)_0_:
 -1.0 start(0_2)
 +1.0 start(1_2)
 +182.0 one_at_a_time_disjuncts(5)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(6)_transformedConstraints(_constraint(1)_0_:
 +1.0 start(0_0)
 -1.0 start(2_0)
 +183.0 one_at_a_time_disjuncts(6)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(7)_transformedConstraints(_constraint(1)_0_:
 -1.0 start(0_0)
 +1.0 start(2_0)
 +189.0 one_at_a_time_disjuncts(7)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(8)_transformedConstraints(_constraint(1)_0_:
 +1.0 start(0_1)
 -1.0 start(2_1)
 +190.0 one_at_a_time_disjuncts(8)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(9)_transformedConstraints(_constraint(1)_0_:
 -1.0 start(0_1)
 +1.0 start(2_1)
 +177.0 one_at_a_time_disjuncts(9)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(10)_transformedConstraints(_constraint(1)_0:
 +1.0 start(0_2)
 -1.0 start(2_2)
 +185.0 one_at_a_time_disjuncts(10)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(11)_transformedConstraints(_constraint(1)_0:
 -1.0 start(0_2)
 +1.0 start(2_2)
 +187.0 one_at_a_time_disjuncts(11)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(12)_transformedConstraints(_constraint(1)_0:
 +1.0 start(0_0)
 -1.0 start(3_0)
 +183.0 one_at_a_time_disjuncts(12)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(13)_transformedConstraints(_constraint(1)_0:
 -1.0 start(0_0)
 +1.0 start(3_0)
 +184.0 one_at_a_time_disjuncts(13)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(14)_transformedConstraints(_constraint(1)_0:
 +1.0 start(0_1)
 -1.0 start(3_1)
 +190.0 one_at_a_time_disjuncts(14)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(15)_transformedConstraints(_constraint(1)_0:
 -1.0 start(0_1)
 +1.0 start(3_1)
 +172.0 one_at_a_time_disjuncts(15)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(16)_transformedConstraints(_constraint(1)_0:
 +1.0 start(0_2)
 -1.0 start(3_2)
 +185.0 one_at_a_time_disjuncts(16)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(17)_transformedConstraints(_constraint(1)_0:
 -1.0 start(0_2)
 +1.0 start(3_2)
 +179.0 one_at_a_time_disjuncts(17)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(18)_transformedConstraints(_constraint(1)_0:
 +1.0 start(0_0)
 -1.0 start(4_0)
 +183.0 one_at_a_time_disjuncts(18)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(19)_transformedConstraints(_constraint(1)_0:
 -1.0 start(0_0)
 +1.0 start(4_0)
 +188.0 one_at_a_time_disjuncts(19)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(20)_transformedConstraints(_constraint(1)_0:
 +1.0 start(0_1)
 -1.0 start(4_1)
 +190.0 one_at_a_time_disjuncts(20)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(21)_transformedConstraints(_constraint(1)_0:
 -1.0 start(0_1)
 +1.0 start(4_1)
 +182.0 one_at_a_time_disjuncts(21)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(22)_transformedConstraints(_constraint(1)_0:
 +1.0 start(0_2)
 -1.0 start(4_2)
 +185.0 one_at_a_time_disjuncts(22)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(23)_transformedConstraints(_constraint(1)_0:
 -1.0 start(0_2)
 +1.0 start(4_2)
 +172.0 one_at_a_time_disjuncts(23)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(24)_transformedConstraints(_constraint(1)_0:
 +1.0 start(1_0)
 -1.0 start(2_0)
 +184.0 one_at_a_time_disjuncts(24)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(25)_transformedConstraints(_constraint(1)_0:
 -1.0 start(1_0)
 +1.0 start(2_0)
 +189.0 one_at_a_time_disjuncts(25)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(26)_transformedConstraints(_constraint(1)_0:
 +1.0 start(1_1)
 -1.0 start(2_1)
 +182.0 one_at_a_time_disjuncts(26)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(27)_transformedConstraints(_constraint(1)_0:
 -1.0 start(1_1)
 +1.0 start(2_1)
 +177.0 one_at_a_time_disjuncts(27)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(28)_transformedConstraints(_constraint(1)_0:
 +1.0 start(1_2)
 -1.0 start(2_2)
 +182.0 one_at_a_time_disjuncts(28)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(29)_transformedConstraints(_constraint(1)_0:
 -1.0 start(1_2)
 +1.0 start(2_2)
 +187.0 one_at_a_time_disjuncts(29)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(30)_transformedConstraints(_constraint(1)_0:
 +1.0 start(1_0)
 -1.0 start(3_0)
 +184.0 one_at_a_time_disjuncts(30)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(31)_transformedConstraints(_constraint(1)_0:
 -1.0 start(1_0)
 +1.0 start(3_0)
 +184.0 one_at_a_time_disjuncts(31)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(32)_transformedConstraints(_constraint(1)_0:
 +1.0 start(1_1)
 -1.0 start(3_1)
 +182.0 one_at_a_time_disjuncts(32)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(33)_transformedConstraints(_constraint(1)_0:
 -1.0 start(1_1)
 +1.0 start(3_1)
 +172.0 one_at_a_time_disjuncts(33)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(34)_transformedConstraints(_constraint(1)_0:
 +1.0 start(1_2)
 -1.0 start(3_2)
 +182.0 one_at_a_time_disjuncts(34)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(35)_transformedConstraints(_constraint(1)_0:
 -1.0 start(1_2)
 +1.0 start(3_2)
 +179.0 one_at_a_time_disjuncts(35)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(36)_transformedConstraints(_constraint(1)_0:
 +1.0 start(1_0)
 -1.0 start(4_0)
 +184.0 one_at_a_time_disjuncts(36)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(37)_transformedConstraints(_constraint(1)_0:
 -1.0 start(1_0)
 +1.0 start(4_0)
 +188.0 one_at_a_time_disjuncts(37)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(38)_transformedConstraints(_constraint(1)_0:
 +1.0 start(1_1)
 -1.0 start(4_1)
 +182.0 one_at_a_time_disjuncts(38)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(39)_transformedConstraints(_constraint(1)_0:
 -1.0 start(1_1)
 +1.0 start(4_1)
 +182.0 one_at_a_time_disjuncts(39)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(40)_transformedConstraints(_constraint(1)_0:
 +1.0 start(1_2)
 -1.0 start(4_2)
 +182.0 one_at_a_time_disjuncts(40)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(41)_transformedConstraints(_constraint(1)_0:
 -1.0 start(1_2)
 +1.0 start(4_2)
 +172.0 one_at_a_time_disjuncts(41)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(42)_transformedConstraints(_constraint(1)_0:
 +1.0 start(2_0)
 -1.0 start(3_0)
 +189.0 one_at_a_time_disjuncts(42)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(43)_transformedConstraints(_constraint(1)_0:
 -1.0 start(2_0)
 +1.0 start(3_0)
 +184.0 one_at_a_time_disjuncts(43)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(44)_transformedConstraints(_constraint(1)_0:
 +1.0 start(2_1)
 -1.0 start(3_1)
 +177.0 one_at_a_time_disjuncts(44)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(45)_transformedConstraints(_constraint(1)_0:
 -1.0 start(2_1)
 +1.0 start(3_1)
 +172.0 one_at_a_time_disjuncts(45)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(46)_transformedConstraints(_constraint(1)_0:
 +1.0 start(2_2)
 -1.0 start(3_2)
 +187.0 one_at_a_time_disjuncts(46)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(47)_transformedConstraints(_constraint(1)_0:
 -1.0 start(2_2)
 +1.0 start(3_2)
 +179.0 one_at_a_time_disjuncts(47)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(48)_transformedConstraints(_constraint(1)_0:
 +1.0 start(2_0)
 -1.0 start(4_0)
 +189.0 one_at_a_time_disjuncts(48)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(49)_transformedConstraints(_constraint(1)_0:
 -1.0 start(2_0)
 +1.0 start(4_0)
 +188.0 one_at_a_time_disjuncts(49)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(50)_transformedConstraints(_constraint(1)_0:
 +1.0 start(2_1)
 -1.0 start(4_1)
 +177.0 one_at_a_time_disjuncts(50)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(51)_transformedConstraints(_constraint(1)_0:
 -1.0 start(2_1)
 +1.0 start(4_1)
 +182.0 one_at_a_time_disjuncts(51)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(52)_transformedConstraints(_constraint(1)_0:
 +1.0 start(2_2)
 -1.0 start(4_2)
 +187.0 one_at_a_time_disjuncts(52)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(53)_transformedConstraints(_constraint(1)_0:
 -1.0 start(2_2)
 +1.0 start(4_2)
 +172.0 one_at_a_time_disjuncts(53)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(54)_transformedConstraints(_constraint(1)_0:
 +1.0 start(3_0)
 -1.0 start(4_0)
 +184.0 one_at_a_time_disjuncts(54)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(55)_transformedConstraints(_constraint(1)_0:
 -1.0 start(3_0)
 +1.0 start(4_0)
 +188.0 one_at_a_time_disjuncts(55)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(56)_transformedConstraints(_constraint(1)_0:
 +1.0 start(3_1)
 -1.0 start(4_1)
 +172.0 one_at_a_time_disjuncts(56)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(57)_transformedConstraints(_constraint(1)_0:
 -1.0 start(3_1)
 +1.0 start(4_1)
 +182.0 one_at_a_time_disjuncts(57)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(58)_transformedConstraints(_constraint(1)_0:
 +1.0 start(3_2)
 -1.0 start(4_2)
 +179.0 one_at_a_time_disjuncts(58)_binary_indicator_var
 <= 171.0
 r__pyomo_gdp_bigm_reformulation_relaxedDisjuncts(59)_transformedConstraints(_constraint(1)_0:
 -1.0 start(3_2)
 +1.0 start(4_2)
 +172.0 one_at_a_time_disjuncts(59)_binary_indicator_var
 <= 171.0
Bounds
 0.0 <= makespan <= 171.0
 0.0 <= start(0_0) <= 171.0
 0.0 <= start(0_1) <= 171.0
 0.0 <= start(0_2) <= 171.0
 0.0 <= start(1_0) <= 171.0
 0.0 <= start(1_1) <= 171.0
 0.0 <= start(1_2) <= 171.0
 0.0 <= start(2_0) <= 171.0
 0.0 <= start(2_1) <= 171.0
 0.0 <= start(2_2) <= 171.0
 0.0 <= start(3_0) <= 171.0
 0.0 <= start(3_1) <= 171.0
 0.0 <= start(3_2) <= 171.0
 0.0 <= start(4_0) <= 171.0
 0.0 <= start(4_1) <= 171.0
 0.0 <= start(4_2) <= 171.0
 0.0 <= one_at_a_time_disjuncts(0)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(1)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(2)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(3)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(4)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(5)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(6)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(7)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(8)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(9)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(10)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(11)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(12)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(13)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(14)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(15)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(16)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(17)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(18)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(19)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(20)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(21)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(22)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(23)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(24)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(25)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(26)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(27)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(28)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(29)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(30)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(31)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(32)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(33)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(34)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(35)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(36)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(37)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(38)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(39)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(40)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(41)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(42)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(43)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(44)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(45)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(46)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(47)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(48)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(49)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(50)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(51)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(52)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(53)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(54)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(55)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(56)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(57)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(58)_binary_indicator_var <= 1.0
 0.0 <= one_at_a_time_disjuncts(59)_binary_indicator_var <= 1.0
Generals
 one_at_a_time_disjuncts(0)_binary_indicator_var
 one_at_a_time_disjuncts(1)_binary_indicator_var
 one_at_a_time_disjuncts(2)_binary_indicator_var
 one_at_a_time_disjuncts(3)_binary_indicator_var
 one_at_a_time_disjuncts(4)_binary_indicator_var
 one_at_a_time_disjuncts(5)_binary_indicator_var
 one_at_a_time_disjuncts(6)_binary_indicator_var
 one_at_a_time_disjuncts(7)_binary_indicator_var
 one_at_a_time_disjuncts(8)_binary_indicator_var
 one_at_a_time_disjuncts(9)_binary_indicator_var
 one_at_a_time_disjuncts(10)_binary_indicator_var
 one_at_a_time_disjuncts(11)_binary_indicator_var
 one_at_a_time_disjuncts(12)_binary_indicator_var
 one_at_a_time_disjuncts(13)_binary_indicator_var
 one_at_a_time_disjuncts(14)_binary_indicator_var
 one_at_a_time_disjuncts(15)_binary_indicator_var
 one_at_a_time_disjuncts(16)_binary_indicator_var
 one_at_a_time_disjuncts(17)_binary_indicator_var
 one_at_a_time_disjuncts(18)_binary_indicator_var
 one_at_a_time_disjuncts(19)_binary_indicator_var
 one_at_a_time_disjuncts(20)_binary_indicator_var
 one_at_a_time_disjuncts(21)_binary_indicator_var
 one_at_a_time_disjuncts(22)_binary_indicator_var
 one_at_a_time_disjuncts(23)_binary_indicator_var
 one_at_a_time_disjuncts(24)_binary_indicator_var
 one_at_a_time_disjuncts(25)_binary_indicator_var
 one_at_a_time_disjuncts(26)_binary_indicator_var
 one_at_a_time_disjuncts(27)_binary_indicator_var
 one_at_a_time_disjuncts(28)_binary_indicator_var
 one_at_a_time_disjuncts(29)_binary_indicator_var
 one_at_a_time_disjuncts(30)_binary_indicator_var
 one_at_a_time_disjuncts(31)_binary_indicator_var
 one_at_a_time_disjuncts(32)_binary_indicator_var
 one_at_a_time_disjuncts(33)_binary_indicator_var
 one_at_a_time_disjuncts(34)_binary_indicator_var
 one_at_a_time_disjuncts(35)_binary_indicator_var
 one_at_a_time_disjuncts(36)_binary_indicator_var
 one_at_a_time_disjuncts(37)_binary_indicator_var
 one_at_a_time_disjuncts(38)_binary_indicator_var
 one_at_a_time_disjuncts(39)_binary_indicator_var
 one_at_a_time_disjuncts(40)_binary_indicator_var
 one_at_a_time_disjuncts(41)_binary_indicator_var
 one_at_a_time_disjuncts(42)_binary_indicator_var
 one_at_a_time_disjuncts(43)_binary_indicator_var
 one_at_a_time_disjuncts(44)_binary_indicator_var
 one_at_a_time_disjuncts(45)_binary_indicator_var
 one_at_a_time_disjuncts(46)_binary_indicator_var
 one_at_a_time_disjuncts(47)_binary_indicator_var
 one_at_a_time_disjuncts(48)_binary_indicator_var
 one_at_a_time_disjuncts(49)_binary_indicator_var
 one_at_a_time_disjuncts(50)_binary_indicator_var
 one_at_a_time_disjuncts(51)_binary_indicator_var
 one_at_a_time_disjuncts(52)_binary_indicator_var
 one_at_a_time_disjuncts(53)_binary_indicator_var
 one_at_a_time_disjuncts(54)_binary_indicator_var
 one_at_a_time_disjuncts(55)_binary_indicator_var
 one_at_a_time_disjuncts(56)_binary_indicator_var
 one_at_a_time_disjuncts(57)_binary_indicator_var
 one_at_a_time_disjuncts(58)_binary_indicator_var
 one_at_a_time_disjuncts(59)_binary_indicator_var
End
